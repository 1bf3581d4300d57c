"""Connect to a cluster with a kubeconfig. `lightkube` is slow to import, so only a configured source loads it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
import yaml

from ruleout.errors import InputError
from ruleout_gateway.sources.base.errors import OutageError


def create_cluster_client(
    source_name: str, kubeconfig_path: Path | None, context_name: str | None
) -> tuple[httpx2.AsyncClient, str]:
    """Return an authenticating client and the context's namespace. Raise `InputError` for an unusable kubeconfig."""
    from lightkube.config.client_adapter import AsyncClient, ConnectionParams  # noqa: PLC0415
    from lightkube.config.kubeconfig import DEFAULT_KUBECONFIG, KubeConfig  # noqa: PLC0415
    from lightkube.core.exceptions import ConfigError  # noqa: PLC0415

    try:
        if kubeconfig_path or context_name:
            configs = KubeConfig.from_file(kubeconfig_path or os.environ.get("KUBECONFIG", DEFAULT_KUBECONFIG))
        else:
            configs = KubeConfig.from_env()
        if (config := configs.get(context_name)) is None:
            raise ConfigError("the kubeconfig has no current context; set `context`")
        return AsyncClient(config, ConnectionParams(timeout=httpx2.Timeout(None))), config.namespace
    except (yaml.YAMLError, AssertionError, AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"setting sources.{source_name}: the kubeconfig cannot be parsed") from None
    except ConfigError as error:
        raise InputError(f"setting sources.{source_name}: {error}") from None


@contextmanager
def translate_credential_error() -> Iterator[None]:
    """Raise `OutageError` if the kubeconfig's credential helper fails during a request."""
    from lightkube.core.exceptions import ConfigError  # noqa: PLC0415

    try:
        yield
    except ConfigError:
        raise OutageError("the kubeconfig's credential helper failed") from None
