"""Connect each service to its adapters, in one module per role."""

from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.ports.bus import Subscription
from ruleout_cli.bootstrap.container import Container, ProcessConfig

CoroutineFactory = Callable[[], Coroutine[Any, Any, None]]


@dataclass
class RoleRuntime:
    subscriptions: list[Subscription] = field(default_factory=list)
    servers: list[CoroutineFactory] = field(default_factory=list)
    """Run until cancelled, and are the first to stop at shutdown."""
    background_tasks: list[CoroutineFactory] = field(default_factory=list)
    """Run until cancelled, which happens after `drain`."""
    drain: CoroutineFactory | None = None
    pools: Collection[str] = ()
    """The agent pools that the role runs."""


ROLE_NAMES = ("orchestrator", "agents", "scorer", "learning", "api", "tools")


def create_role(name: str, container: Container, config: ProcessConfig) -> RoleRuntime:
    """Build the role `name`. Its service is imported only now, so that other processes start without it."""
    role: RoleRuntime = import_module(f"{__name__}.{name}").build_role(container, config)
    return role


def get_tools_token(settings: Settings) -> str:
    if token := settings.tools.token or settings.api_token:
        return token.get_secret_value()
    raise InputError("a cluster needs a token: set RULEOUT_TOOLS__TOKEN, or RULEOUT_API_TOKEN")


def get_learning_token(settings: Settings) -> str:
    return settings.learning.token.get_secret_value() if settings.learning.token else get_tools_token(settings)
