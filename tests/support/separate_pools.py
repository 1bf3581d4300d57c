"""Run each agents pool with its own handler, as separate processes do, behind the production wiring."""

from collections import Counter

from ruleout_agents.workers.handlers import AgentHandler


class MemoryBlobs(dict):
    async def put(self, name, content):
        self[name] = content

    async def get(self, name):
        return super().get(name)


class CountingTools:
    def __init__(self, tools, pool, fetch_counts):
        self.list_tools, self.call = tools.list_tools, tools.call
        self._tools, self._pool, self._fetch_counts = tools, pool, fetch_counts

    async def fetch(self, query):
        self._fetch_counts[self._pool, query.kind] += 1
        return await self._tools.fetch(query)


class SeparatePools:
    """Replaces the `AgentHandler` class. The pools share only `blobs`."""

    def __init__(self, blobs=None):
        self.blobs = MemoryBlobs() if blobs is None else blobs
        self.fetch_counts = Counter()

    def install(self, monkeypatch):
        monkeypatch.setattr("ruleout_cli.bootstrap.roles.agents.AgentHandler", self)
        return self

    def __call__(self, tools, sre, blobs):
        self._tools, self._sre = tools, sre
        return self

    def get_subscriptions(self, pools):
        handlers = {
            pool: AgentHandler(CountingTools(self._tools, pool, self.fetch_counts), self._sre, self.blobs)
            for pool in pools
        }
        return [subscription for pool in pools for subscription in handlers[pool].get_subscriptions([pool])]
