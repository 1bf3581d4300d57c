"""Connect the `tools` role to its adapters."""

from functools import partial

from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime, get_tools_token


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    if config.is_server:
        container.gateway.validate_settings()
    role, settings = RoleRuntime(background_tasks=[container.gateway.run_until_cancelled]), container.settings
    if config.is_server and settings.nats_url:
        from ruleout.adapters.grpc.tools import serve_tools

        role.servers.append(partial(serve_tools, container.gateway, settings.tools, get_tools_token(settings)))
    return role
