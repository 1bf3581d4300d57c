"""Validates a model's text against stored evidence: its ids, quotes, numbers and names must occur there."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ruleout.llm.prompt import sanitize_line
from ruleout.model.evidence import Evidence
from ruleout.model.mechanisms import MechanismId

MAX_ERROR_COUNT = 6

_EVIDENCE_ID_PATTERN = re.compile(r"\b[EX]\d+\b")
_REFERENCE_PATTERN = re.compile(r"\b[EXH]\d+\b")
_QUOTE_PATTERN = re.compile(r'"([^"\n]+)"|\u201c([^\u201d\n]+)\u201d|`([^`\n]+)`|(?<!\w)\'([^\'\n]+)\'(?!\w)')
_NUMBER_PATTERN = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
_WORD_PATTERN = re.compile(r"(?<![\w.])[^\W\d][\w.-]*\w")
_IDENTIFIER_PATTERN = re.compile(r"[\d_]")
"""Characters that distinguish an identifier from an English word."""


def contains_name(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.IGNORECASE))


def get_evidence_text(evidence: Evidence) -> str:
    times = " ".join(f"{time:%Y-%m-%d %H:%M:%S}" for time in (evidence.start, evidence.end) if time)
    values = " ".join(map(str, evidence.values.values()))
    return f"{evidence.summary} {evidence.quote or ''} {evidence.query} {values} {times}"


def collect_cited_ids(text: str, listed_ids: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*listed_ids, *_EVIDENCE_ID_PATTERN.findall(text))))


def validate_evidence_ids(ids: Iterable[str], evidence: Mapping[str, Evidence]) -> list[str]:
    return [f"no such evidence: {sanitize_line(evidence_id, 40)}" for evidence_id in ids if evidence_id not in evidence]


def extract_error_kinds(errors: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct kinds of `errors`, each of the form "kind: detail".

    The detail is sent only to the model, so that no hallucinated text reaches a report.
    """
    return tuple(dict.fromkeys(error.partition(": ")[0] for error in errors))


def find_grounding_errors(
    text: str, ids: Sequence[str], evidence: Mapping[str, Evidence], conclusions: Iterable[str]
) -> list[str]:
    """Return an error for each id, quote, number or name of `text` that the cited evidence and `conclusions` lack."""
    errors = validate_evidence_ids(ids, evidence)
    source_text = _normalize_text(
        " ".join(
            (
                *(get_evidence_text(evidence[evidence_id]) for evidence_id in ids if evidence_id in evidence),
                *conclusions,
            )
        )
    )
    for match in _QUOTE_PATTERN.finditer(text):
        quote = _normalize_text(next(filter(None, match.groups()))).strip(" .,")
        if quote not in source_text and quote not in MechanismId:
            errors.append(f"a quote is not in the cited evidence: {sanitize_line(match[0], 80)}")
    prose = _REFERENCE_PATTERN.sub("", text)
    source_numbers = {_parse_number(number) for number in _NUMBER_PATTERN.findall(source_text)}
    errors += [
        f"a number is not in the cited evidence: {sanitize_line(number, 40)}"
        for number in _NUMBER_PATTERN.findall(prose)
        if not _is_rounding_of(number, source_numbers)
    ]
    errors += [
        f"a name is not in the cited evidence: {sanitize_line(token, 60)}"
        for token in _WORD_PATTERN.findall(prose.lower())
        if _IDENTIFIER_PATTERN.search(token) and token not in source_text and token not in MechanismId
    ]
    return list(dict.fromkeys(errors))[:MAX_ERROR_COUNT]


def _is_rounding_of(number_text: str, source_numbers: set[float]) -> bool:
    value, decimal_count = _parse_number(number_text), len(number_text.partition(".")[2])
    return value in source_numbers or any(round(number, decimal_count) == value for number in source_numbers)


def _parse_number(number: str) -> float:
    return float(number.replace(",", ""))


def _normalize_text(text: str) -> str:
    return " ".join(text.lower().split())
