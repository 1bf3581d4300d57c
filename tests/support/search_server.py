"""Serves a knowledge search over gRPC on a loopback port."""

import asyncio
from contextlib import asynccontextmanager

from lab.programs import HOST, find_free_ports
from ruleout.adapters.grpc.knowledge_search import serve_knowledge_search
from ruleout.config.learning import LearningSettings

TOKEN = "the-token-of-the-search"


def create_search_settings(**settings):
    address = f"{HOST}:{find_free_ports(1)[0]}"
    return LearningSettings(address=address, listen=address, **settings)


@asynccontextmanager
async def run_search_server(search, settings):
    server_task = asyncio.create_task(serve_knowledge_search(search, settings, TOKEN))
    await asyncio.sleep(0)  # The task binds its port before it first suspends.
    try:
        yield
    finally:
        server_task.cancel()
        await asyncio.wait([server_task])
