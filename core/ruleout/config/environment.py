"""Find the `RULEOUT_` variables that set nothing."""

import re
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from ruleout.config.unknown_keys import ANY_KEY, compute_similarity, iter_keys
from ruleout.errors import InputError

VARIABLE_PREFIX, NESTING_DELIMITER = "RULEOUT_", "__"

_DEPLOYMENT_VARIABLES = {"BIND", "CONFIG", "GRPC_PORT", "HTTP_PORT", "IMAGE", "TEST_TEXT_MODEL"}
"""Read by docker-compose.yml and by the tests."""
_SERVICE_LINK_PATTERN = re.compile(
    r"(?:\w+_)?(?:SERVICE_(?:HOST|PORT\w*)=|PORT_\d+_(?:TCP|UDP|SCTP)\w*=|PORT=(?:tcp|udp|sctp)://)"
)
"""The variables that Kubernetes injects for each Service whose name starts with `ruleout`."""
_OPEN_SECTIONS = ("SOURCES", "WEBHOOKS")
"""The gateway's providers and receivers define and validate the keys of these sections."""


def check_variables(environment: Mapping[str, str], settings: BaseModel) -> Iterator[str]:
    """Yield a warning for each `RULEOUT_` variable in `environment` that `settings` does not read.

    Raise InputError if a variable differs from a valid one only in underscores. Any other name may belong to the user's
    own scripts, so it must not prevent a start.
    """
    for variable, value in sorted(environment.items()):
        name = variable.upper().removeprefix(VARIABLE_PREFIX)
        if name == variable.upper() or not value or name in _DEPLOYMENT_VARIABLES:
            continue
        if _SERVICE_LINK_PATTERN.match(f"{name}={value}") or name.partition(NESTING_DELIMITER)[0] in _OPEN_SECTIONS:
            continue
        valid_names = _list_valid_names(type(settings), name)
        if name in valid_names or _is_referenced(variable, settings):
            continue
        nearest_name = max(valid_names, key=lambda valid_name: compute_similarity(name, valid_name))
        message = f"{variable} is not a setting; the nearest valid one is {VARIABLE_PREFIX}{nearest_name}"
        if name.replace("_", "") == nearest_name.replace("_", ""):
            raise InputError(message)
        yield message


def _list_valid_names(model: type[BaseModel], name: str) -> list[str]:
    paths = (path for path, _ in iter_keys(model, name.lower().split(NESTING_DELIMITER)))
    return [NESTING_DELIMITER.join(path).upper() for path in paths if ANY_KEY not in path]


def _is_referenced(variable: str, settings: BaseModel) -> bool:
    """Return whether a source names `variable` as `${NAME}`, or a model as its `api_key_env`."""
    references = str(settings.model_dump(include={"sources", "models"}))
    return re.search(rf"\b{re.escape(variable)}\b", references) is not None
