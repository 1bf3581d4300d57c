"""Recognize the names of variables, headers and settings that hold a secret."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from ruleout.catalog.products import join_patterns, load_products

KEY_PATTERN = (
    r"(?:api|access|secret|private|account|auth|app|client|license|master|signing|encryption|subscription)[_-]?key"
)
TOKEN_PATTERN = rf"(?:secret|token|credentials?|{KEY_PATTERN}(?:[_-](?:base|data))?)"
NON_SECRET_KEY_PATTERN = r"(?:routing|partition|cache|public|sort|primary|foreign|topology|label)_key"
SECRET_WORD_PATTERN = r"(?:pass|pwd|secret|token|cred|key|cookie|_licen|_headers)"
"""Matches part of every name for which `has_secret_word` is true."""
_INNER_WORD_PATTERN = (
    rf"_(?:[a-z]*pass(?:word|wd|phrase)|pwd|pass|secret|token|credentials?|creds|cookie|{KEY_PATTERN})\d*_"
)
_VARIABLE_WORD_PATTERN = r"[A-Z0-9]_(?:KEY|KEYS|TOKENS|SECRETS|PASSWORDS|COOKIES|HEADERS|LICEN[CS]E)\d*(?:_|$)"
_VARIABLE_PATTERN = r"(?-i:[A-Z]_(?:KEY|AUTH|SALT|PW|PAT))"
_GENERIC_HINTS = ("pass", "pwd", "secret", "token", "credential", "key", "_auth", "_salt", "_pw", "_pat")
_METADATA_PATTERN = (
    r"(?i)(?:file|path|dir|name|namespace|ref|url|uri|endpoint|host|port|addr|address|user|ttl|timeout|seconds|expiry"
    r"|length|policy|type|mode|method|enabled|required|header|provider|version|limit|size|count|encryption|arn)$"
    rf"|(?:pull|tls|existing)[_-]?secret$|{NON_SECRET_KEY_PATTERN}$"
    r"|_service_|_port_|application_credentials$|^(?:old)?pwd$"
)
_INNER_METADATA_PATTERN = (
    r"_(?:at|in|ms|age|interval|duration|lifetime|expires|expiration|rate|issuer|audience|scopes?|domain|secure|samesite"
    r"|prefix|format|algorithm|alg|serializer|deserializer|strategy|status|state|error|reason|result|source|server|store"
    r"|class|region|bucket|field|column|location|fingerprint|(?:token|key)_id|(?:max|min|num)_\w*tokens)_$"
    rf"|_(?:service|accept|allow|allowed|expose|exposed|forward|forwarded|page|{NON_SECRET_KEY_PATTERN})_"
)


class SecretNames(NamedTuple):
    """Patterns for secret-like names, including the `secret_settings` of all products."""

    pattern: str
    password_pattern: str
    setting_pattern: str
    flag_pattern: str
    """Matches a command-line option with such a name, and the whitespace after it."""
    hints: tuple[str, ...]
    """Lowercase substrings, one of which every such name contains."""


@cache
def load_secret_names() -> SecretNames:
    setting_pattern = join_patterns(lambda product: "|".join(map(re.escape, product.secret_settings)))
    password_pattern = rf"(?:pass(?:word|wd|phrase|code)|pwd|(?:\b|_|db)pass|{setting_pattern})"
    pattern = rf"(?:(?:{password_pattern}|{TOKEN_PATTERN})(?:_?\d)?|{_VARIABLE_PATTERN})"
    flag_pattern = rf"(?:^|[\s\"'\[])--?[\w.-]{{0,40}}{pattern}\s+"
    settings = (setting for product in load_products() for setting in product.secret_settings)
    return SecretNames(pattern, password_pattern, setting_pattern, flag_pattern, (*_GENERIC_HINTS, *settings))


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Return whether a variable, header or setting called `name` holds a secret, rather than its location or policy."""
    if _compile_name_pattern().search(name):
        return not re.search(_METADATA_PATTERN, name)
    # In lowercase, such a name is as often a log field or a label, such as `token_validation`.
    return name.isupper() and has_secret_word(name)


def has_secret_word(name: str) -> bool:
    """Return whether any word of `name` denotes a secret, and no other word denotes its location or policy."""
    words = "_" + re.sub(r"[.-]|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower() + "_"
    has_word = re.search(_INNER_WORD_PATTERN, words) or re.search(_VARIABLE_WORD_PATTERN, name)
    return bool(has_word and not re.search(_METADATA_PATTERN, name) and not re.search(_INNER_METADATA_PATTERN, words))


@cache
def _compile_name_pattern() -> re.Pattern[str]:
    names = load_secret_names()
    return re.compile(
        rf"(?i:{names.pattern}[_.-]?\d*$|(?:{names.password_pattern}|secret|{KEY_PATTERN})[_.-]"
        r"|^(?:proxy-)?authorization$|^(?:set-|http_)?cookie$)"
    )
