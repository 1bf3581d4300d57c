"""Apply the rules to a column, with the regex engine of polars. Each rule set reads only the rows with its hints."""

import re
from functools import cache

import polars as pl

from ruleout.expressions import evaluate_expression
from ruleout.redaction.names import is_secret_name
from ruleout.redaction.rule import GUARD, MASK, RedactionRule, RuleSet
from ruleout.redaction.rules import list_hints, load_rule_sets
from ruleout.redaction.rules.key_formats import PRIVATE_KEY_HEADER_PATTERN
from ruleout.redaction.text import apply_rule, apply_rule_set

MAX_PYTHON_BYTES = 4000
"""Up to this much text, Python's engine is faster, because polars compiles most patterns again for each call."""

_MAX_KEY_LINE_COUNT = 110  # an 8192-bit RSA key
_YAML_NAME_HINT = "name: "
_LONG_CODE_PATTERN = r"code(?: is)?[^a-z0-9]+(?:b\W+)?[a-z0-9_%+/~.-]{4}|code=[^ ]{6}"
"""Stands for the hints that start with `code`, since many logs have `status_code=200` in every row."""


def redact_column(column: pl.Series) -> pl.Series:
    """Apply `redact` to every row of `column`, and mask private keys and YAML values that span several rows."""
    rows_by_hint = _index_hints(column)
    if "private key" in rows_by_hint:
        column = _mask_private_key_lines(column)
    if _YAML_NAME_HINT in rows_by_hint:
        column = _mask_yaml_value_lines(column, rows_by_hint[_YAML_NAME_HINT])
    for rule_set in load_rule_sets():
        hints = rows_by_hint.keys() & rule_set.hints
        if hints:
            rows = pl.concat([rows_by_hint[hint] for hint in hints]).sort().unique(maintain_order=True)
        elif not rule_set.hints:
            rows = pl.int_range(len(column), dtype=pl.get_index_type(), eager=True)
        else:
            continue
        column = _apply_rule_set(rule_set, hints, column, rows)
    return column


def _index_hints(column: pl.Series) -> dict[str, pl.Series]:
    """Return the indexes of the rows that contain each hint, for the hints that occur in `column`."""
    hints = [*list_hints(), _YAML_NAME_HINT]
    # One alternation finds the rows four times as fast as `extract_many` does.
    rows = evaluate_expression(column, pl.first().str.to_lowercase().str.contains(_build_hint_pattern())).arg_true()
    if rows.is_empty():
        return {}
    matches = evaluate_expression(
        column.gather(rows), pl.first().str.extract_many(hints, ascii_case_insensitive=True, overlapping=True)
    )
    occurrences = pl.DataFrame({"row": rows, "hint": matches}).explode("hint").drop_nulls()
    groups = occurrences.group_by(pl.col("hint").str.to_lowercase()).agg("row")
    return dict(zip(groups["hint"], groups["row"], strict=True))


@cache
def _build_hint_pattern() -> str:
    literals = [hint for hint in (*list_hints(), _YAML_NAME_HINT) if not hint.startswith("code")]
    return "|".join([*map(pl.escape_regex, literals), _LONG_CODE_PATTERN])


def _apply_rule_set(rule_set: RuleSet, hints: set[str], column: pl.Series, rows: pl.Series) -> pl.Series:
    texts = column if len(rows) == len(column) else column.gather(rows)
    if rule_set.prefilter and not _is_small(texts):
        is_candidate = _match_rows(texts, rule_set.prefilter)
        rows, texts = rows.filter(is_candidate), texts.filter(is_candidate)
    if _is_small(texts):
        redacted_texts = pl.Series([text and apply_rule_set(rule_set, hints, text) for text in texts], dtype=pl.String)
    else:
        redacted_texts = texts
        for rule in rule_set.select_rules(hints):
            redacted_texts = _apply_rule_to_column(rule, redacted_texts)
        redacted_texts = redacted_texts.str.replace_all(GUARD, "", literal=True)
    return column if redacted_texts.equals(texts) else column.clone().scatter(rows, redacted_texts)


def _is_small(texts: pl.Series) -> bool:
    return len(texts) <= MAX_PYTHON_BYTES and texts.str.len_bytes().sum() <= MAX_PYTHON_BYTES


def _apply_rule_to_column(rule: RedactionRule, texts: pl.Series) -> pl.Series:
    if rule.rewrite:
        rows = _match_rows(texts, rule.pattern).arg_true()
        if rows.is_empty():
            return texts
        return texts.clone().scatter(rows, [apply_rule(rule, text) for text in texts.gather(rows).to_list()])
    # Capture groups make a replacement several times slower.
    replacement = f"${{1}}{rule.replacement}${{3}}" if rule.prefix or rule.suffix else rule.replacement
    return evaluate_expression(texts, pl.first().str.replace_all(_to_polars_pattern(rule.pattern), replacement))


def _match_rows(texts: pl.Series, pattern: str) -> pl.Series:
    return evaluate_expression(texts, pl.first().str.contains(_to_polars_pattern(pattern)))


@cache
def _to_polars_pattern(pattern: str) -> str:
    """Convert `pattern` to ASCII classes, which match the same text in both engines and use the fast path of polars."""
    ascii_classes = {r"\b": r"(?-u:\b)", r"\w": "[[:word:]]", r"\d": "[0-9]", r"\s": "[[:space:]]"}
    return re.sub(r"\\.", lambda escape: ascii_classes.get(escape[0], escape[0]), pattern)


def _mask_private_key_lines(column: pl.Series) -> pl.Series:
    is_end = column.str.contains("-----END", literal=True)
    is_boundary = column.str.contains(PRIVATE_KEY_HEADER_PATTERN) | is_end
    is_key_body = (~is_end).set(~is_boundary.fill_null(False), None).forward_fill(_MAX_KEY_LINE_COUNT) & ~is_boundary
    return column.str.replace(r"[A-Za-z0-9+/]{16,}=*|[A-Za-z0-9+/]+=+$", MASK).zip_with(
        is_key_body.fill_null(False), column
    )


def _mask_yaml_value_lines(column: pl.Series, candidate_rows: pl.Series) -> pl.Series:
    """Mask `value:` in the rows after `name:` with a secret name. Only `candidate_rows` can hold a `name:`."""
    names = column.gather(candidate_rows).str.extract(r"""[Nn]ame: ["']?([[:word:].-]+)["']?$""")
    secret_names = [name for name in names.drop_nulls().unique() if is_secret_name(name)]
    if not secret_names:
        return column
    name_rows = candidate_rows.filter(names.is_in(secret_names))
    value_rows = (name_rows + 1).append(name_rows + 2)  # A diff has the old value, then the new.
    value_rows = value_rows.filter(value_rows < len(column))
    return column.clone().scatter(value_rows, column.gather(value_rows).str.replace(r"\b(value: ).+", f"${{1}}{MASK}"))
