"""Connect the `agents` role to its adapters."""

from ruleout.messages import EXPERT_POOL
from ruleout.ports.learning import KnowledgeSearch
from ruleout.ports.tools import Tools
from ruleout_agents.context.sre import SreAnalyst
from ruleout_agents.workers.handlers import POOLS, AgentHandler
from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime, get_learning_token, get_tools_token
from ruleout_gateway.query.source_registry import list_knowledge_sources


def _create_agent_tools(container: Container, config: ProcessConfig) -> Tools:
    if "tools" in config.roles:
        return container.gateway
    from ruleout.adapters.grpc.tools import RemoteTools

    return RemoteTools(container.settings.tools, get_tools_token(container.settings))


def _create_agent_search(container: Container, config: ProcessConfig) -> KnowledgeSearch:
    if "learning" in config.roles or not (config.is_server and container.settings.nats_url):
        return container.get_knowledge_search(config.is_server)
    from ruleout.adapters.grpc.knowledge_search import RemoteKnowledgeSearch

    return RemoteKnowledgeSearch(container.settings.learning, get_learning_token(container.settings))


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    settings, tools = container.settings, config.tools or _create_agent_tools(container, config)
    knowledge_sources = list_knowledge_sources(settings.sources) if "tools" in config.roles else None
    sre = SreAnalyst(
        _create_agent_search(container, config), tools, knowledge_sources, settings.learning.timeout_seconds
    )
    agents = AgentHandler(tools, sre, container.blobs if config.is_server and settings.nats_url else None)
    pools = config.pools or (*POOLS, EXPERT_POOL)
    role = RoleRuntime(agents.get_subscriptions([pool for pool in pools if pool != EXPERT_POOL]), pools=pools)
    if EXPERT_POOL in pools and container.llm_client:
        from ruleout_agents.workers.experts import ExpertHandler

        experts = ExpertHandler(agents.pipeline, agents.tools, container.llm_client, settings.deadlines.consult)
        role.subscriptions += experts.get_subscriptions()
    return role
