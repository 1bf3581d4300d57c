"""Rules for credentials in URLs and connection strings, and for webhook URLs, whose path is the credential."""

from collections.abc import Iterator

from ruleout.catalog.products import load_products
from ruleout.redaction.rule import GUARD, RedactionRule, RuleSet, build_exemption
from ruleout.redaction.rules.syntax import PLACEHOLDER_PATTERN

_SLASH_PATTERN = r"(?:\\{0,3}/|%2F)"
_WEBHOOK_PREFIXES = {
    "hooks.slack": r"hooks\.slack(?:-gov)?\.com/\w{1,20}/",
    "discord": r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/",
    ".office": r"\.office(?:365)?\.com/webhook(?:b2)?/",
    "hooks.zapier": r"hooks\.zapier\.com/hooks/\w{1,20}/",
    "hooks.chime": r"hooks\.chime\.aws/incomingwebhooks/",
    "pagerduty.com": r"events\.(?:eu\.)?pagerduty\.com/(?:integration|x-ere)/",
    "victorops.com": r"victorops\.com/integrations/generic/\d+/alert/",
    "infura.io": r"infura\.io/(?:ws/)?v3/",
    "alchemy.com": r"alchemy\.com/v2/",
    "hc-ping.com": r"hc-ping\.com/",
}


def build_userinfo_rule_set() -> RuleSet:
    """Return the rules for the password in `user:password@host`."""
    rules = (
        build_exemption(r"://\w{0,64}:", rf"{PLACEHOLDER_PATTERN}@", ("@",)),
        build_exemption("", "@sha256:", ("@sha256",)),
        RedactionRule(
            ("@",),
            r"""://[^\s:/"'\[]{0,64}:""",
            rf"""(?:[0-9]+|[0-9]*[^\s0-9/?"',;)\]\[{GUARD}](?:[^\s@"{GUARD}]|{GUARD}[^@]){{0,128}})"""
            r"""(?:@(?:\w{1,20}/)?[^\s/@"',]{0,40}){0,3}""",
            r"@[\w\[/$%{(]",
        ),
        RedactionRule(("@",), r"https?://", r"[\w-]{20,}", "@"),
        RedactionRule(("@tcp(", "@unix("), r"\w:", r"""[^\s"':\[][^\s":]{0,128}""", r"@(?:tcp|unix)\("),
        RedactionRule(
            ("@",), r"""(?:^|[\s="'])[a-z]\w{0,40}:""", r"""[^\s"'/:@\[]{1,128}""", r"@[\w.-]{1,200}:\d{2,5}\b"
        ),
    )
    return RuleSet(rules, prefilter=r"://[^\s@]{1,300}@|:[^\s@:]+@(?:tcp\(|unix\(|[\w.-]+:\d)")


def build_webhook_rule_set() -> RuleSet:
    rules = [
        RedactionRule((hint,), prefix.replace("/", _SLASH_PATTERN), rf"[\w-](?:[\w@-]|{_SLASH_PATTERN}[\w-])*")
        for hint, prefix in _WEBHOOK_PREFIXES.items()
    ]
    rules.append(RedactionRule(("/bot",), "/bot", r"\d{5,}(?::|%3A)[\w-]{20,}"))  # Telegram
    return RuleSet(tuple(rules))


def build_product_rule_set() -> RuleSet:
    """Return the rules for the `secret_patterns` of all products."""
    return RuleSet(tuple(_iter_product_rules()))


def _iter_product_rules() -> Iterator[RedactionRule]:
    for product in load_products():
        for pattern in product.secret_patterns:
            yield RedactionRule((pattern.hint,), pattern.prefix, pattern.secret, pattern.suffix or "")
