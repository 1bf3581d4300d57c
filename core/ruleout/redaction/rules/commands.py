"""Rules for passwords on command lines and in the AUTH command of Redis and SMTP."""

import re

from ruleout.catalog.product_schema import SECRET_PLACEHOLDER
from ruleout.catalog.products import load_products
from ruleout.redaction.rule import MaskFunction, RedactionRule, RuleSet, get_following_text
from ruleout.redaction.rules.syntax import (
    PLACEHOLDER_PATTERN,
    PROSE_PATTERN,
    QUOTE_PATTERN,
    READABLE_PATTERN,
    UNQUOTED_PATTERN,
)

_PRECEDING_ARGUMENTS_PATTERN = r"\s(?:[^\n|;]{0,120}?\s)?"
_ARGUMENT_PATTERN = r"""[^\s"'\\,()<\[\]]+"""
_AUTH_PROSE_PATTERN = (
    rf"(?i)(?:{PROSE_PATTERN}|{PLACEHOLDER_PATTERN}|ok|success\w*|succeeded|command|called|plain|login|tls|ssl|enabled"
    r"|disabled|rejected|refused|request|in|out|[\d.:/]{1,5}|\d+(?:\.\d+){3}(?::\d+)?|\w+=[^=].*|\W+)[.:;]?"
)


def build_command_rule_set() -> RuleSet:
    return RuleSet((*_build_program_rules(), *_build_auth_rules()))


def _build_auth_rules() -> list[RedactionRule]:
    """Return the rules for `AUTH [user] password`: as text, as quoted arguments and in the wire protocol."""
    quoted_argument = r"""[^"'\\\n\[][^"'\\\n]{0,200}"""
    separator = rf"{QUOTE_PATTERN},? ?b?{QUOTE_PATTERN}"
    quoted_command = (
        rf"(?:(?:[\[(] ?b?|[\]\d]{QUOTE_PATTERN} |\] ){QUOTE_PATTERN}(?-i:AUTH){separator}"
        rf"|[\]\d](?:{QUOTE_PATTERN})? {QUOTE_PATTERN}auth{QUOTE_PATTERN} {QUOTE_PATTERN}"
        rf"|{QUOTE_PATTERN}auth{QUOTE_PATTERN},\s*(?:{QUOTE_PATTERN})?args(?:{QUOTE_PATTERN})?: ?\[\s*{QUOTE_PATTERN})"
    )
    line_break = r"(?:\r?\n|\\{1,2}r\\{1,2}n)"
    bulk_header = rf"{line_break}\$\d+{line_break}"
    return [
        RedactionRule(
            ('auth"', "auth'", "auth\\"),
            rf"{quoted_command}(?:{quoted_argument}{separator})?",
            rf"{quoted_argument}|\[redacted[:\d]*\]",
        ),
        RedactionRule(
            ("auth\r", "auth\n", "auth\\"),
            rf"\$4{line_break}auth{bulk_header}(?:[\w.-]{{1,64}}{bulk_header})?",
            r"[^\s\\\[][^\s\\]*",
        ),
        RedactionRule(
            ("auth ",),
            r"(?:\b(?-i:AUTH)|(?:redis-cli|\d>|cmd=|command:?) ?auth) ",
            rf"{_ARGUMENT_PATTERN}(?: {_ARGUMENT_PATTERN})?",
            rewrite=_mask_auth_password,
        ),
        RedactionRule(
            ("setuser",), rf"\bsetuser{_PRECEDING_ARGUMENTS_PATTERN}(?:{QUOTE_PATTERN})?[>#]", UNQUOTED_PATTERN
        ),
    ]


def _mask_auth_password(match: re.Match[str], mask: MaskFunction) -> str:
    """Mask the first argument that is no word, or else the last one of a command that ends there."""
    arguments = match[2].split(" ")
    is_prose = [bool(re.fullmatch(_AUTH_PROSE_PATTERN, argument)) for argument in arguments]
    for index, argument in enumerate(arguments):
        if not is_prose[index] and not re.fullmatch(rf"{READABLE_PATTERN}[.:;]?", argument):
            arguments[index] = mask(argument)
    if " ".join(arguments) == match[2] and not any(is_prose) and get_following_text(match, 1) != " ":
        arguments[-1] = mask(arguments[-1])
    return " ".join(arguments)


def _build_program_rules() -> list[RedactionRule]:
    """Return the rules for programs whose options take a password."""
    return [
        *(
            _build_option_rule(program, option)
            for product in load_products()
            for program, options in product.secret_options.items()
            for option in options
        ),
        RedactionRule(
            ("sshpass", "login"),
            rf"\b(?:sshpass|(?:docker|podman|registry)\slogin){_PRECEDING_ARGUMENTS_PATTERN}-p\s+['\"]?",
            UNQUOTED_PATTERN,
        ),
        RedactionRule(
            ("curl",),
            rf"\bcurl{_PRECEDING_ARGUMENTS_PATTERN}(?:-u|--user)[\s=]*['\"]?[\w.@-]{{0,64}}:",
            UNQUOTED_PATTERN,
        ),
    ]


def _build_option_rule(program: str, option: str) -> RedactionRule:
    """Return the rule for one `option` of `program`, both in the notation of a product's `secret_options`."""
    name = program.removesuffix("*")
    program_pattern = re.escape(name) + ("[a-z]{0,8}" if program.endswith("*") else "")
    flag = option.removesuffix(SECRET_PLACEHOLDER)
    if flag.endswith(" "):
        option_pattern = rf"{flag.rstrip()}\s+['\"]?"
    elif flag.endswith("="):
        option_pattern = rf"{flag}['\"]?"
    else:
        # Case distinguishes `-pSECRET` from `-P3306`.
        option_pattern = f"(?-i:{flag})'?"
    return RedactionRule(
        (name,), rf"\b{program_pattern}{_PRECEDING_ARGUMENTS_PATTERN}{option_pattern}", UNQUOTED_PATTERN
    )
