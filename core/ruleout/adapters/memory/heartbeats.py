"""The heartbeat store of the one-process mode."""

from ruleout.ports.heartbeats import Heartbeat


class InMemoryHeartbeatStore:
    """Holds only the latest heartbeat, because one process has one session at a time."""

    def __init__(self) -> None:
        self._heartbeats: list[Heartbeat] = []

    async def put(self, heartbeat: Heartbeat) -> None:
        self._heartbeats = [heartbeat]

    async def list_latest(self) -> list[Heartbeat]:
        return self._heartbeats
