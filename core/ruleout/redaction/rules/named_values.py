"""Rules for the values of variables, settings and options that have a secret-like name."""

import re

from ruleout.redaction.names import (
    KEY_PATTERN,
    NON_SECRET_KEY_PATTERN,
    SECRET_WORD_PATTERN,
    TOKEN_PATTERN,
    SecretNames,
    has_secret_word,
    is_secret_name,
    load_secret_names,
)
from ruleout.redaction.rule import (
    GUARD,
    MASK,
    RedactionRule,
    RuleSet,
    build_exemption,
    build_validated_rule,
    get_preceding_text,
)
from ruleout.redaction.rules.syntax import (
    ASSIGN_PATTERN,
    PLACEHOLDER_PATTERN,
    PROSE_PATTERN,
    QUOTE_PATTERN,
    READABLE_PATTERN,
    UNQUOTED_PATTERN,
    VALUE_START_PATTERN,
    build_quoted_value_rules,
)

_WITH_DIGIT_PATTERN = rf"[a-z_!@#$%^&*+-]{{0,40}}[0-9]{UNQUOTED_PATTERN}|[a-z_!@#$%^&*+-]{{4,40}}[0-9]"
_MAX_NAME_LENGTH = 80
_QUANTITY_PATTERN = r"[\d.]{1,11}[a-z]{0,3}"
_LOCATION_PATTERN = r"(?:/[\w.-]+)+/?|\w+://.*|[\w.-]+:\d+"


def build_named_value_rule_set() -> RuleSet:
    """Return the rules for names that end in a secret word, such as `DB_PASSWORD`."""
    names = load_secret_names()
    rules = (
        RedactionRule(("%3d",), rf"{names.pattern}%3D", r"(?:[\w.~+-]|%[013-9a-f][0-9a-f]|%2[1-57-9a-f])+"),
        *_build_exemptions(names),
        RedactionRule(names.hints, rf"{names.password_pattern}[:=][\[{{]", r"""[^\s"'\\\[\]{}]+"""),
        RedactionRule(names.hints, rf"{TOKEN_PATTERN}[:=]\[", r"[a-z_-]{0,40}[0-9][\w.~+/=-]{5,}", r"\]"),
        *_build_named_value_rules(names),
        *_build_change_rules(names),
    )
    return RuleSet(rules, prefilter=rf"(?i){names.pattern}(?:\b|_)|identified |api key")


def build_inner_word_rule_set() -> RuleSet:
    """Return the rules for names with a secret word before their end, such as `GITHUB_TOKEN_READONLY`."""
    hints = ("pass", "pwd", "secret", "token", "cred", "key", "cookie", "_licen", "_headers")
    variable = rf"(?-i:{SECRET_WORD_PATTERN.upper()}[A-Z0-9_]{{0,40}})"
    yaml_value = rf"(?:{QUOTE_PATTERN})?(?:[\s,+-]|\\n){{1,40}}(?:{QUOTE_PATTERN})?value"
    assignment = rf"{variable}(?:{yaml_value})?{ASSIGN_PATTERN}"
    setting = rf"{SECRET_WORD_PATTERN}[\w.-]{{1,40}}{VALUE_START_PATTERN}"
    rules = (
        build_validated_rule(hints, assignment + QUOTE_PATTERN, r"""[^"'\\\n]+""", _is_secret_variable),
        # A list of headers has spaces in its values, as in `Authorization=Basic abc`.
        build_validated_rule(
            hints, assignment, rf"(?:[\w-]+[=:] ?(?:basic|bearer) )?{UNQUOTED_PATTERN}", _is_secret_variable
        ),
        build_validated_rule(hints, setting, r"[\w+/=.~!@#$%^*:-]{8,}", _is_secret_setting),
    )
    return RuleSet(rules, prefilter=rf"(?i){assignment}|{setting}[\w+/=.~!@#$%^*:-]{{8}}")


def _get_name(match: re.Match[str]) -> str:
    """Return the whole name whose end is matched by the prefix of `match`."""
    text = get_preceding_text(match, len(match[1]) + _MAX_NAME_LENGTH)
    name_start = len(re.sub(r"[\w.-]+\Z", "", text[: -len(match[1])]))
    return re.split(r"[^\w.-]", text[name_start:], maxsplit=1)[0]


def _is_secret_variable(match: re.Match[str]) -> bool:
    non_secret_pattern = rf"(?i){PLACEHOLDER_PATTERN}|{PROSE_PATTERN}|{_QUANTITY_PATTERN}|{_LOCATION_PATTERN}|<set"
    return is_secret_name(_get_name(match)) and not re.fullmatch(non_secret_pattern, match[2])


def _is_secret_setting(match: re.Match[str]) -> bool:
    """Return whether the value is random. Log fields such as `password_check=failed` have such names too."""
    non_secret_pattern = rf"{READABLE_PATTERN}\.?|[\d.:TZ+-]+[a-z]{{0,3}}|{_LOCATION_PATTERN}|\*+|[\w./-]+:[\w.-]*"
    return has_secret_word(_get_name(match)) and not re.fullmatch(non_secret_pattern, match[2])


def _build_exemptions(names: SecretNames) -> list[RedactionRule]:
    """Return the rules that exempt placeholders, error messages and the names of Secrets."""
    return [
        build_exemption(
            rf"(?:{names.pattern}|\bvalue){ASSIGN_PATTERN}(?:{QUOTE_PATTERN})?",
            rf"""{PLACEHOLDER_PATTERN}(?:[\s"'\\,;&)}}\]]|\.?\z)|[,}}](?:["\s]|\z)""",
            names.hints,
        ),
        build_exemption(
            rf"{names.pattern}:[ \t]+",
            rf"(?:{PROSE_PATTERN})(?:[ ,.:;\"]|\z)|(?:password|secrets?|token) ",
            names.hints,
        ),
        build_exemption(
            rf"(?:pull|tls|existing)[_-]?secret(?:{ASSIGN_PATTERN}|\s+)(?:{QUOTE_PATTERN})?", r"\w", ("secret",)
        ),
        build_exemption(
            rf"\bsecret{ASSIGN_PATTERN}(?:{QUOTE_PATTERN})?",
            (
                rf"[a-z][a-z0-9-]*/[a-z][a-z0-9.-]+{QUOTE_PATTERN}|[\w./-]+(?:{QUOTE_PATTERN})? "
                rf"(?:not found|missing|does not)"
            ),
            ("secret",),
        ),
        build_exemption(r"(?:(?-i:PWD)=|_credentials=|proxy_pass[:= ]+)", r"/|http", ("pwd", "pass", "credentials")),
        build_exemption(rf"{TOKEN_PATTERN}:", r"\d{2,5}\b", names.hints),  # the address of a service
        build_exemption(rf"{NON_SECRET_KEY_PATTERN}{ASSIGN_PATTERN}(?:{QUOTE_PATTERN})?", r"\w", ("_key",)),
        build_exemption(names.flag_pattern, rf"-|{PLACEHOLDER_PATTERN}", names.hints),
        # Delimiters that end an unquoted value without whitespace.
        build_exemption(r"", r"[,;&][a-z_][\w.-]{0,30}(?: id)?=|,ValueFrom:|@sha256:|->", names.hints),
    ]


def _build_named_value_rules(names: SecretNames) -> list[RedactionRule]:
    """Return the rules for the values of secret-like names.

    In prose, where "token:" often precedes an error's cause, a value must contain a digit.
    """
    named_value_pattern = (
        rf"\b(?:name|key){ASSIGN_PATTERN}(?:{QUOTE_PATTERN})?[\w.-]{{0,60}}{names.pattern}(?:{QUOTE_PATTERN})?"
        rf"(?:[\s,+-]|\\n){{1,40}}(?:{QUOTE_PATTERN})?value{ASSIGN_PATTERN}"
    )
    return [
        *build_quoted_value_rules(
            rf"(?:{names.pattern}{ASSIGN_PATTERN}(?:\[ ?|b)?|{names.flag_pattern}|{named_value_pattern}"
            rf"|(?:\(b?{QUOTE_PATTERN}|{QUOTE_PATTERN}--)[\w.-]{{0,40}}{names.pattern}{QUOTE_PATTERN}, ?b?"
            rf"|(?:password|{names.setting_pattern}) (?:is |to )?)",
            names.hints,
        ),
        *build_quoted_value_rules(r"identified (?:with \w{1,40} )?by ", ("identified ",)),
        RedactionRule(names.hints, rf'{names.pattern}"[ \t]*:[ \t]*', r"\d+", r"\s*[,}]", f'"{MASK}"'),
        RedactionRule(
            names.hints,
            rf"{names.pattern}[ \t]*=>?[ \t]*|(?:{names.password_pattern}|[\w.-]{TOKEN_PATTERN}|{KEY_PATTERN}"
            rf"|(?m:^)[ \t+-]{{0,40}}{TOKEN_PATTERN}):[ \t]*(?:[|>]-?\n +)?"
            rf"|{names.flag_pattern}|{named_value_pattern}|\b(?:{names.setting_pattern})\s+",
            UNQUOTED_PATTERN,
        ),
        RedactionRule(
            names.hints, rf"{TOKEN_PATTERN}:[ \t]*|(?:password|api key)(?: is| was| to|:)? ", _WITH_DIGIT_PATTERN
        ),
        RedactionRule(("token ",), r"\btoken ", r"[a-z]{0,40}[0-9][a-z0-9]{15,}"),
        RedactionRule(names.hints, rf"{names.pattern}>", r"[^<\s\[][^<\n]{0,128}", "</"),
    ]


def _build_change_rules(names: SecretNames) -> list[RedactionRule]:
    """Return the rules for the old and new values of a change."""
    return [
        RedactionRule(
            names.hints,
            r"""value: ["']?\[redacted[:0-9]*\]["']?(?:\s|\\n){1,4}\+ {0,40}value: (?:\\*["'])?""",
            UNQUOTED_PATTERN,
        ),
        RedactionRule(
            names.hints,
            rf"(?:{names.password_pattern}|_{TOKEN_PATTERN}|{KEY_PATTERN})(?: changed| rotated| updated)? from ",
            r"[^\s\[]\S{0,128}",
            " to ",
        ),
        RedactionRule(
            names.hints,
            rf"""(?:from \[redacted[:0-9]*\] to|\[redacted[:0-9]*\]["']? ?{GUARD}?(?:->|=>|→)) ?["']?""",
            UNQUOTED_PATTERN,
        ),
    ]
