"""Load and validate playbooks, and match one to a ticket."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jmespath
import yaml
from jmespath.exceptions import JMESPathError
from pydantic import ValidationError

from ruleout.errors import InputError
from ruleout.model.playbook import PLACEHOLDER_PATTERN, Playbook, PlaybookAssignment, PlaybookHypothesis, ToolUse

MAX_FILE_BYTES = 64 * 1024
MAX_TICKET_LENGTH = 20_000
MAX_IDENTIFIER_LENGTH = 200

Sources = Mapping[str, Mapping[str, Any]]
Violations = Iterator[tuple[str, str]]
"""Pairs of a field path and an error message."""


def load_playbooks(paths: Iterable[Path], sources: Sources) -> list[Playbook]:
    files = (file for path in paths for file in (sorted(path.glob("*.y*ml")) if path.is_dir() else (path,)))
    return [_load_playbook(file, sources) for file in files]


def match_playbook(playbooks: Iterable[Playbook], ticket: str) -> PlaybookAssignment | None:
    """Return an assignment of the first playbook whose `when` and identifiers all match `ticket`, or None."""
    if len(ticket) > MAX_TICKET_LENGTH:
        raise InputError(f"the ticket is over the limit of {MAX_TICKET_LENGTH:,} characters")
    for playbook in playbooks:
        values_by_identifier = {
            name: sorted(set(re.findall(pattern, ticket)) - {""}) for name, pattern in playbook.identifiers.items()
        }
        if re.search(playbook.when, ticket) and all(values_by_identifier.values()):
            for name, values in values_by_identifier.items():
                if len(values) > 1 or len(values[0]) > MAX_IDENTIFIER_LENGTH:
                    value_list = ", ".join(values)[:MAX_IDENTIFIER_LENGTH]
                    raise InputError(
                        f"playbook {playbook.name} needs one short {name}, and the ticket has: {value_list}"
                    )
            return PlaybookAssignment(
                playbook=playbook, identifiers={name: values[0] for name, values in values_by_identifier.items()}
            )
    return None


class _UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Reject duplicate keys. By default the last one wins, which would silently drop a check."""
        seen_keys = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen_keys:
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            seen_keys.add(name)
        return super().construct_mapping(node, deep)


def _load_playbook(file: Path, sources: Sources) -> Playbook:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file}: over the limit of {MAX_FILE_BYTES // 1024} KiB for a playbook")
        playbook = Playbook.model_validate(yaml.load(file.read_bytes(), _UniqueKeyLoader))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValidationError as error:
        # A misspelled key also causes a missing-field error. The unknown key is the more useful one to report.
        first_error = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        field_path = ".".join(str(part) for part in first_error["loc"] if part != "bool") or "the whole file"
        reasons_by_type = {
            "extra_forbidden": "no such field",
            "bool_type": "give one value, and put a {name} in quotes",
        }
        reason = reasons_by_type.get(first_error["type"], first_error["msg"].removeprefix("Value error, "))
        raise InputError(f"{file}: {field_path}: {reason}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}: line {line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{file}: not valid YAML") from None
    for field_path, reason in _validate_playbook(playbook, sources):
        raise InputError(f"{file}: {field_path}: {reason}")
    return playbook


def _validate_playbook(playbook: Playbook, sources: Sources) -> Violations:
    yield from _validate_regex("when", playbook.when)
    for name, pattern in playbook.identifiers.items():
        yield from _validate_regex(f"identifiers.{name}", pattern)
        if re.compile(pattern).groups != 1:
            yield f"identifiers.{name}", "needs exactly one (group), around the identifier"
    identifiers = set(playbook.identifiers)
    for index, step in enumerate(playbook.enrich):
        yield from _validate_tool_use(f"enrich.{index}", step, identifiers, sources)
        for name, path in step.take.items():
            yield from _validate_jmespath(f"enrich.{index}.take.{name}", path)
        identifiers.update(step.take)
    causes = [(hypothesis.component, hypothesis.mechanism) for hypothesis in playbook.hypotheses]
    for index, hypothesis in enumerate(playbook.hypotheses):
        if causes.index(causes[index]) < index:
            yield f"hypotheses.{index}.component", "an earlier hypothesis has the same component and mechanism"
        yield from _validate_hypothesis(f"hypotheses.{index}", hypothesis, identifiers, sources)


def _validate_hypothesis(
    field_path: str, hypothesis: PlaybookHypothesis, identifiers: Collection[str], sources: Sources
) -> Violations:
    yield from _validate_placeholders(field_path, {"claim": hypothesis.claim, "action": hypothesis.action}, identifiers)
    if not any(check.decisive for check in hypothesis.checks):
        yield f"{field_path}.checks", "needs a decisive check, or nothing could rule the hypothesis out"
    for index, check in enumerate(hypothesis.checks):
        check_path = f"{field_path}.checks.{index}"
        yield from _validate_tool_use(check_path, check, identifiers, sources)
        yield from _validate_placeholders(check_path, {"prediction": check.prediction}, identifiers)
        yield from _validate_placeholders(
            f"{check_path}.expect", check.expect.model_dump(exclude={"field"}), identifiers
        )
        yield from _validate_jmespath(f"{check_path}.expect.field", check.expect.field or "@")


def _validate_tool_use(
    field_path: str, tool_use: ToolUse, identifiers: Collection[str], sources: Sources
) -> Violations:
    source, _, tool = tool_use.tool.partition(".")
    declared_tools = sources.get(source, {}).get("tools")
    # A process without sources may be part of a cluster in which another process has them.
    if (
        not tool
        or (sources and source not in sources)
        or (isinstance(declared_tools, dict) and tool not in declared_tools)
    ):
        yield f"{field_path}.tool", f"the settings declare no tool {tool_use.tool}; a tool is named source.tool"
    yield from _validate_placeholders(f"{field_path}.arguments", tool_use.arguments, identifiers)


def _validate_placeholders(field_path: str, fields: Mapping[str, object], identifiers: Collection[str]) -> Violations:
    for field, value in fields.items():
        for name in re.findall(PLACEHOLDER_PATTERN, str(value)):
            if name not in identifiers:
                yield (
                    f"{field_path}.{field}",
                    f"{{{name}}} is not an identifier; there are {', '.join(sorted(identifiers))}",
                )


def _validate_regex(field_path: str, pattern: str) -> Violations:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        yield field_path, f"not a regular expression: {error}"


def _validate_jmespath(field_path: str, path: str) -> Violations:
    try:
        jmespath.compile(path)
    except JMESPathError:
        yield field_path, "not a JMESPath expression"
