"""Rules for keys, signatures, codes and session ids in query strings, URL paths and text.

These names also label harmless values, as in `code=503` or `key=cart-items`, so only a random value is masked.
"""

from ruleout.redaction.rule import RedactionRule, RuleSet, build_exemption
from ruleout.redaction.rules.syntax import QUOTE_PATTERN, READABLE_PATTERN, VALUE_START_PATTERN

_VALUE_END_PATTERN = r"(?:[^\w%+/=~.-]|\.?\z|\.\s)"
_SESSION_PATTERN = r"(?:sess(?:ion)?(?:[_.-]?(?:id|key|cookie))?|\bsid|[_.]sid)"
_QUERY_NAMES = (
    *("key", "code", "sig", "signature", "hmac", "auth", "jwt", "otp", "ticket", "sid", "sessid", "session"),
    *("sessionid", "session_id", "appid", "verifier", "assertion", "samlresponse"),
)
_PATH_WORDS = (
    *("token", "tokens", "key", "keys", "session", "sessions", "reset", "password", "verify", "verification"),
    *("confirm", "activate", "invite", "invitations", "magic", "magic-link", "unsubscribe", "hook", "hooks"),
    *("verify-email", "confirm-email"),
)
_TWO_SEGMENT_WORDS = ("reset", "confirm", "activate", "verify", "hooks")
_PATH_SECRET_PATTERN = r"[\w=~-]{16,}(?:\.[\w-]{16,})*"
_PATH_SEGMENT_END_PATTERN = r"(?:[^\w=~-]|\z)"


def build_parameter_rule_sets() -> list[RuleSet]:
    query_prefixes = r"(?:x-amz-|x-goog-|oauth_|code_|client_|auth_|j|php)?"
    return [
        _build_random_value_rule_set(
            tuple(f"{name}=" for name in _QUERY_NAMES),
            rf"(?:[?&;#]|\\u0026){query_prefixes}(?:{'|'.join(_QUERY_NAMES)})=",
            r"[\w%+/=~.-]{5,}[\w=-]",
        ),
        _build_random_value_rule_set(
            tuple(f"{word}/" for word in _PATH_WORDS),
            rf"[/_-](?:{'|'.join(_PATH_WORDS)})/",
            _PATH_SECRET_PATTERN,
            _PATH_SEGMENT_END_PATTERN,
        ),
        # The secret follows an id, as in `/reset/<user>/<token>`.
        _build_random_value_rule_set(
            tuple(f"{word}/" for word in _TWO_SEGMENT_WORDS),
            rf"[/_-](?:{'|'.join(_TWO_SEGMENT_WORDS)})/[\w:\[\]-]{{1,40}}/",
            _PATH_SECRET_PATTERN,
            _PATH_SEGMENT_END_PATTERN,
        ),
        _build_random_value_rule_set(
            ("sess", "sid"),
            rf"(?:sessions:|{_SESSION_PATTERN}{VALUE_START_PATTERN}|\bsession(?: id)? (?:{QUOTE_PATTERN})?)",
            r"(?:s:)?[\w%+/=~.-]{15,}[\w=-]",
            exemption_count=1,
        ),
        _build_random_value_rule_set(
            ("signature", "hmac", "sig=", 'sig"'),
            rf"(?:signature(?:-256)?|hmac(?:-sha256)?|\bsig){VALUE_START_PATTERN}(?:t=\d+,)?(?:(?:sha\d+|v\d)=)?",
            r"[\w%+/=-]{16,}",
        ),
        _build_random_value_rule_set(
            tuple(name + end for name in ("key", "code") for end in "=:\"'\\"),
            rf"(?:(?:^|[^\w.-])(?:key|code)|routing_key|integration_key){VALUE_START_PATTERN}",
            r"[a-z0-9+]{20}[\w+/=-]*",
        ),
        _build_one_time_code_rule_set(),
    ]


def _build_random_value_rule_set(
    hints: tuple[str, ...], prefix: str, value: str, end_pattern: str = _VALUE_END_PATTERN, exemption_count: int = 2
) -> RuleSet:
    """Return the rules that mask `value` after `prefix`, unless it is words or a serial number.

    An exemption consumes the delimiter after a value. If `prefix` can begin with that delimiter, one pass exempts only
    every other value, so `exemption_count` must be 2.
    """
    non_secret = rf"(?:{READABLE_PATTERN}|0x[0-9a-f]{{1,16}}|\d+[_.-][\d_.-]+){end_pattern}"
    exemption = build_exemption(prefix, non_secret, hints)
    rules = (*[exemption] * exemption_count, RedactionRule(hints, prefix, value))
    return RuleSet(rules, prefilter=f"(?i){prefix}{value}")


def _build_one_time_code_rule_set() -> RuleSet:
    purposes = (
        r"verification|confirmation|activation|reset|recovery|security|login|auth(?:orization)?|mfa|2fa|sms|device"
    )
    name = rf"(?:(?:{purposes}|one-time)[ _-]?code|(?:\b|_)(?:t?otp|pin)(?:[ _-]?code)?)"
    prefix = rf"{name}(?:{VALUE_START_PATTERN}|(?: is)?:? (?:{QUOTE_PATTERN})?)"
    rule = RedactionRule(("code", "otp", "pin"), prefix, r"\d{4,}\b|[a-z-]{0,20}\d[\w/-]{5,}")
    return RuleSet((rule,), prefilter=r"(?i)(?:code|otp|pin)(?: is)?\W{1,16}[a-z-]{0,20}\d[\w/-]{3}")
