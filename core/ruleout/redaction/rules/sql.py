"""Rules for the literals of SQL statements, and for the row values that database errors and drivers quote."""

import re

from ruleout.redaction.rule import MaskFunction, RedactionRule, RuleSet

_STATEMENT_HINTS = (
    *("select", "insert ", "update ", "delete ", "merge ", "replace "),
    *("where ", "values", "call ", "begin ", "exec "),
)
_IDENTIFIER_PATTERN = r"""[\w.`"\\\[\]]{1,100}"""
_STATEMENT_START_PATTERN = (
    rf"\b(?:(?:insert(?: ignore)?|replace|merge) into\s|delete from\s|update {_IDENTIFIER_PATTERN}(?: \w+)?\s+set\s"
    rf"|select\s+(?:\*|distinct\s|\w+\(|{_IDENTIFIER_PATTERN}(?:,|\s+(?:from|as)\s))"
    r"|(?-i:SELECT\s|VALUES ?\(|(?:CALL|BEGIN) [\w.]{1,100}\(|EXEC \w)"
    rf"|where\s+\(?{_IDENTIFIER_PATTERN} ?(?:[=<>]|!=|i?like\s|in ?\())"
)
_TOKEN_PATTERN = r"""(?ixs)
    (?P<operator> [=<>(,|\[] | \b(?:i?like|between|and|then|else|when|select|date|timestamp|against)\b )
    (?P<space> \s{0,40} (?:[nebx]|_\w{1,10})? )
    (?:
        (?P<quote>\\*+') (?P<string> (?: (?P=quote){2} | (?!(?P=quote))(?:\\.|.) )*+ ) (?P=quote)?
      | (?P<double_quote>\\*+") (?P<double_string> [^"\\]{1,200}+ ) \\*+" (?!\.)
      | (?P<number> \d{7,}+ ) (?![\w.])
    )
  | (?P<end> ; | \n(?!\s|(?:from|where|and|or|set|values|(?:left\ |inner\ )?join|having)\b|[()]) )
  | (?<!\\) (?P<bare_quote>")
"""
_LOG_FIELD_PATTERN = r"(?i)(?<!where)(?<!having)(?<!\band|\bset|\bnot)(?<!\bor|\bon)(?<!\bwhen)(?<![,(\s])\s+[\w.]+\Z"
_MAX_FIELD_LENGTH = 80
_SYSTEM_VIEW_PATTERN = r"(?i)\bfrom\s+(?:pg_(?:stat|locks|settings|replication)|(?:information|performance)_schema\.)"


def build_sql_rule_sets() -> list[RuleSet]:
    statement_rule = RedactionRule(
        _STATEMENT_HINTS, "", rf"{_STATEMENT_START_PATTERN}(?s:.*)", rewrite=_mask_statements
    )
    value_rules = (
        RedactionRule(("duplicate entry '",), "duplicate entry '", r"[^\n]{1,200}?", "' for key"),
        RedactionRule((")=(",), r"\bkey \([^\n=]{1,200}\)=\(", r"[^\n]{1,400}?", r"\) (?:already|is |conflicts)"),
        RedactionRule(("duplicate key value is",), r"duplicate key value is \(", r"[^\n)]+"),
        RedactionRule(("dup key: ",), r"dup key: \{ ?[\w.]*: ", r"[^\n}]*[^\n} ]"),
        RedactionRule(("failing row contains",), r"failing row contains \(", r"[^\n]{1,1000}", r"\)"),
        RedactionRule(("[parameters: ",), r"\[parameters: [(\[{]", r"[^\n]{1,1000}", r"[)\]}]\]"),
        RedactionRule(("binding parameter",), r"binding parameter [^\n]{1,40}?(?: -|<-) \[", r"[^\n\[\]][^\n\]]*"),
        RedactionRule(("$1 = ",), r"parameters: \$1 ", r"=[^\n]*", rewrite=_mask_statements),
        # Entity Framework, Active Record and MyBatis.
        RedactionRule(("[parameters=",), r"[\[ ]@\w{1,64}='", r"[^'\n]+"),
        RedactionRule(('  [["',), r'(?:  \[|\], )\["\w{1,64}", "', r'(?:[^"\\\n]|\\.)+'),
        RedactionRule(("> parameters: ",), r"(?:> parameters: |, )", r"[^\n(]{1,200}", r"\(String\)"),
    )
    return [RuleSet((statement_rule,), prefilter=r"""'|= ?\\?"|\d{7}"""), *(RuleSet((rule,)) for rule in value_rules)]


def _mask_statements(match: re.Match[str], mask: MaskFunction) -> str:
    """Mask the literals of every statement in the secret of `match`, which runs to the end of the text."""
    text, start = match.string, match.start(2)
    parts = []
    while True:
        statement, end = _mask_statement(text, start, match.end(2), mask)
        parts.append(text[start:end] if re.search(_SYSTEM_VIEW_PATTERN, statement) else statement)
        next_statement = re.compile(f"(?i){_STATEMENT_START_PATTERN}").search(text, end, match.end(2))
        start = next_statement.start() if next_statement else match.end(2)
        parts.append(text[end:start])
        if not next_statement:
            return "".join(parts)


def _is_log_field(text: str, index: int) -> bool:
    """Return whether the operator at `index` of `text` is in a field after the statement, as in `err='timeout'`."""
    return text[index] == "=" and bool(re.search(_LOG_FIELD_PATTERN, text[max(0, index - _MAX_FIELD_LENGTH) : index]))


def _mask_statement(text: str, start: int, limit: int, mask: MaskFunction) -> tuple[str, int]:
    """Return the statement at `start` of `text` with its literals masked, and the index of its end."""
    is_in_string = text[start - 1 : start] == '"'
    has_quoted_identifiers = False
    parts, position = [], start
    for token in re.compile(_TOKEN_PATTERN).finditer(text, start, limit):
        if token["end"] or (is_in_string and (token["bare_quote"] or token["double_quote"] == '"')):
            limit = token.start() + 1
            break
        group = next((name for name in ("string", "double_string", "number") if token[name]), None)
        # Double quotes delimit a string in MySQL, and an identifier elsewhere.
        if token["bare_quote"] or (group == "double_string" and token["operator"] != "="):
            has_quoted_identifiers = True
        is_identifier = group == "double_string" and has_quoted_identifiers
        if group and not is_identifier and not _is_log_field(text, token.start()):
            parts += [text[position : token.start(group)], mask(token[group])]
            position = token.end(group)
    return "".join(parts) + text[position:limit], limit
