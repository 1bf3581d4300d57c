"""Parse user actions typed in a terminal or a Slack thread: `choose 2`, `settle H3 1 no`, `modify cart oom_kill`."""

import re
import shlex
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from ruleout.errors import InputError
from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result, ScoredHypothesis
from ruleout_gateway.auth.errors import format_validation_error

USAGE_BY_VERB = {
    "choose": "choose NUMBER",
    "proceed": "proceed",
    "suggest": "suggest COMPONENT MECHANISM",
    "supply": "supply [REQUEST or COMPONENT]",
    "skip": "skip [REQUEST]",
    "widen": "widen MINUTES",
    "settle": "settle HYPOTHESIS CHECK yes|no",
    "confirm": "confirm what|where|why",
    "dispute": "dispute what|where|why",
    "escalate": "escalate [OWNER]",
    "accept": "accept",
    "reject": "reject",
    "modify": "modify COMPONENT MECHANISM",
}
USER_ACTION_ADAPTER: TypeAdapter[UserAction] = TypeAdapter(UserAction)

_REASON_SEPARATOR_PATTERN = re.compile(r"\s+because\s+", re.IGNORECASE)
_Item = TypeVar("_Item")


def split_command_line(line: str) -> tuple[list[str], str | None]:
    """Split `line` into the tokens of the command and the reason that follows "because", if any."""
    command, *reason = _REASON_SEPARATOR_PATTERN.split(line.strip(), maxsplit=1)
    try:
        return shlex.split(command), next(iter(reason), None)
    except ValueError as error:
        raise InputError(str(error).lower()) from None


def parse_user_action(result: Result, tokens: Sequence[str], reason: str | None = None, text: str = "") -> UserAction:
    """Parse `tokens` into a user action. Numbers and ids refer to `result`; `text` is the data for `supply`."""
    verb = tokens[0].lower() if tokens else ""
    if verb not in USAGE_BY_VERB:
        raise InputError(f"say one of: {', '.join(USAGE_BY_VERB.values())}")
    try:
        return USER_ACTION_ADAPTER.validate_python(
            {"act": verb, "reason": reason} | _parse_arguments(result, verb, list(tokens[1:]), text)
        )
    except ValidationError as error:
        raise InputError(format_validation_error(error.errors())) from None


def _parse_arguments(result: Result, verb: str, arguments: list[str], text: str) -> dict[str, object]:
    match verb, arguments:
        case "choose", [number]:
            return _get_cause_fields(_select_by_number(result.choices, number, "choice"))
        case "proceed", []:
            return {}
        case "suggest", [component, mechanism]:
            return {"component": component, "mechanism": _parse_mechanism(mechanism)}
        case "supply", [name] if all(request.id != name for request in result.requests) and ":" not in name:
            return {"component": name, "text": text}
        case "supply", [] | [_]:
            return {"request": _select_request_id(result, arguments), "text": text}
        case "skip", [] | [_] if arguments or result.open_requests:
            return {"request": _select_request_id(result, arguments)}
        case "widen", [minutes]:
            return {"minutes": minutes}
        case "settle", [name, number, held]:
            hypothesis = _select_hypothesis(result, name)
            check = _select_by_number(hypothesis.checks, number, "check")
            return _get_cause_fields(hypothesis) | {"prediction": check.prediction, "held": held}
        case "confirm" | "dispute", [aspect]:
            return {"act": "confirm", "aspect": aspect.lower(), "agreed": verb == "confirm"}
        case "escalate", [] | [_] | ["to", _]:
            return {"owner": arguments[-1] if arguments else None}
        case "accept" | "reject", []:
            return {"act": "review", "decision": verb}
        case "modify", [component, mechanism]:
            return {"act": "review", "decision": verb, "component": component, "mechanism": _parse_mechanism(mechanism)}
    raise InputError(f"say: {USAGE_BY_VERB[verb]}")


def _get_cause_fields(cause: Cause) -> dict[str, object]:
    return {"component": cause.component, "mechanism": cause.mechanism}


def _select_by_number(items: Sequence[_Item], number: str, item_name: str) -> _Item:
    items_by_number = {str(position): item for position, item in enumerate(items, 1)}
    if number not in items_by_number:
        raise InputError(f"give a {item_name} from 1 to {len(items)}" if items else f"there is no {item_name} just now")
    return items_by_number[number]


def _select_hypothesis(result: Result, name: str) -> ScoredHypothesis:
    return _select_by_number(result.hypotheses, name.upper().removeprefix("H"), "hypothesis")


def _select_request_id(result: Result, arguments: list[str]) -> str | None:
    """Return the request id in `arguments`, else that of the most important open request, else None."""
    return next(iter((*arguments, *(request.id for request in result.open_requests))), None)


def _parse_mechanism(name: str) -> str:
    mechanism_ids = [mechanism.value for mechanism in MechanismId]
    if name.lower() not in mechanism_ids:
        suggestions = get_close_matches(name.lower(), mechanism_ids, cutoff=0.3) or ["other"]
        raise InputError(f"there is no such mechanism; did you mean {' or '.join(suggestions)}?")
    return name.lower()
