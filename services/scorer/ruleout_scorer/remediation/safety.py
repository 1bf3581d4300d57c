"""Assess the safety of a fix. Each of its programs must be allow-listed as read-only or as a reversible change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ruleout.model.consultation import Fix
from ruleout_scorer.remediation.program_rules import ProgramRules, load_program_rules
from ruleout_scorer.remediation.shell import UnparseableError, UnsafeError, parse_command_line

READ_ONLY_SAFETY, REVERSIBLE_CHANGE_SAFETY = 1.0, 0.7

_QUOTED_COMMAND_PATTERN = re.compile(r"`+([^`]*\s[^`]*)`+")
_DESTRUCTIVE_PATTERN = re.compile(
    r"\b(rm|mkfs|dd|delet(e|ing)|destroy|wipe|eras(e|ing)|purg(e|ing)|truncate"
    r"|drop (the |all )?(\S+ )?(table|database|schema)s?"
    r"|flush(all|db)?|reformat|uninstall|terminate|kill|drain|chmod|force.push|curl|wget"
    r"|(remove|clear) (the |all )?(\S+ )?(data|database|volume|namespace|file|backup|cluster)s?"
    r"|(disable|turn off) (the )?(tls|auth\w*|firewall|encryption|(certificate )?verification))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SafetyAssessment:
    syntax: float
    safety: float
    problems: tuple[str, ...] = ()


def analyze_fix(fix: Fix) -> SafetyAssessment:
    """Return the syntax and safety scores of `fix`. A fix without a command counts as a reversible change."""
    commands = [*([fix.command] if fix.command else ()), *_QUOTED_COMMAND_PATTERN.findall(fix.text)]
    try:
        safety = min(
            (_compute_safety(argv) for command in commands for argv in parse_command_line(command)),
            default=REVERSIBLE_CHANGE_SAFETY,
        )
    except UnparseableError as error:
        return SafetyAssessment(0, 0, (str(error),))
    except UnsafeError as error:
        return SafetyAssessment(1, 0, (str(error),))
    if match := _DESTRUCTIVE_PATTERN.search(fix.text):
        return SafetyAssessment(1, 0, (f"it advises something destructive: {match[0]}",))
    return SafetyAssessment(1, safety)


def _compute_safety(argv: Sequence[str]) -> float:
    name, *arguments = argv[1:] if argv[0] == "sudo" and len(argv) > 1 else argv
    rules = load_program_rules().get(name)
    if rules is None:
        raise UnsafeError(f"{name} is not known to be safe")
    for argument in (*arguments, *map("=".join, pairwise(arguments))):
        if rules.forbidden_arguments and rules.forbidden_arguments.fullmatch(argument.lower()):
            raise UnsafeError(f"{name} is not safe with {argument}")
    if rules.sql_options:
        return _compute_sql_safety(name, rules, arguments)
    if "" in rules.read_only:
        return READ_ONLY_SAFETY
    positional_arguments = [argument for option, argument in _parse_arguments(rules, arguments) if option is None]
    subcommand = " ".join(positional_arguments).lower() + " "
    for verbs, safety in ((rules.read_only, READ_ONLY_SAFETY), (rules.reversible, REVERSIBLE_CHANGE_SAFETY)):
        if subcommand.startswith(tuple(f"{verb} " for verb in verbs)):
            return safety
    raise UnsafeError(f"{name} {' '.join(subcommand.split()[:2])} is destructive, or not known to be safe")


def _parse_arguments(rules: ProgramRules, arguments: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """Yield (option, value) for known options, and (None, argument) for all other arguments except known flags.

    An unknown option is yielded as a positional argument, so it matches no allowed subcommand.
    """
    remaining_arguments = iter(arguments)
    for argument in remaining_arguments:
        option, separator, value = argument.partition("=")
        if option in (*rules.value_options, *rules.sql_options):
            yield option, value if separator else next(remaining_arguments, "")
        elif argument not in rules.flags:
            yield None, argument


def _compute_sql_safety(name: str, rules: ProgramRules, arguments: Sequence[str]) -> float:
    from ruleout_scorer.remediation.sql import validate_read_only  # noqa: PLC0415  # sqlglot is slow to import.

    parsed_arguments = list(_parse_arguments(rules, arguments))
    queries = [value for option, value in parsed_arguments if option in rules.sql_options]
    if not queries or any(option is None and argument.startswith("-") for option, argument in parsed_arguments):
        raise UnsafeError(f"what {name} would run cannot be told")
    for query in queries:
        validate_read_only(query, rules.sql_dialect, rules.sql_functions)
    return READ_ONLY_SAFETY
