"""Connect the `learning` role to its adapters."""

from functools import partial

from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime, get_learning_token
from ruleout_learning.service import Indexer


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    search, settings = container.get_knowledge_search(config.is_server), container.settings
    indexer = Indexer(search)
    role = RoleRuntime(indexer.get_subscriptions(), background_tasks=[indexer.run])
    if config.is_server and settings.nats_url:
        from ruleout.adapters.grpc.knowledge_search import serve_knowledge_search

        role.servers.append(partial(serve_knowledge_search, search, settings.learning, get_learning_token(settings)))
    return role
