"""Rules for keys, tokens and password hashes that have a recognizable format."""

from ruleout.redaction.rule import RedactionRule, RuleSet
from ruleout.redaction.rules.syntax import QUOTE_PATTERN, VALUE_START_PATTERN

PRIVATE_KEY_HEADER_PATTERN = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"

_VENDOR_KEY_PATTERNS = {
    ("akia", "asia"): r"A[KS]IA[A-Z0-9]{16}\b",
    ("aiza", "ya29."): r"(?:AIza|ya29\.)[\w-]{30,}",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"): r"(?:gh[pousr]|github_pat)_\w{20,}",
    ("glpat-", "glsa_", "glc_", "hvs.", "dckr_pat_"): r"(?:glpat-|glsa_|glc_|hvs\.|dckr_pat_)[\w=-]{20,}",
    ("xox", "xapp-"): r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    ("k_live_", "k_test_", "whsec_"): r"(?:[sr]k_(?:live|test)|whsec)_[\w+/=]{10,}",
    ("sk-",): r"sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,})",
    ("npm_", "hf_", "pypi-age"): r"(?:(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,})",
    ("sg.",): r"SG\.[\w-]{22}\.[\w-]{20,}",
    ("shpat_", "shpss_", "dop_v1_", "lin_api_", "gocspx-"): r"(?:shpat_|shpss_|dop_v1_|lin_api_|GOCSPX-)[\w-]{24,}",
    ("nrak-", "atatt3", "age-secret-key-"): r"(?:NRAK-|ATATT3|AGE-SECRET-KEY-)[\w=-]{24,}",
    (":aa",): r"\d{8,10}:AA[\w-]{30,}",  # a Telegram bot
    ("eyj",): r"eyJ[\w-]{12,}(?:\.[\w-]*){0,4}=*",  # JSON in base64: JWTs and registry logins
}
_PASSWORD_HASH_PATTERNS = {
    ("$2a$", "$2b$", "$2x$", "$2y$"): r"\$2[abxy]\$\d\d\$[\w./]{20,}",
    ("$argon2", "$scrypt$", "$pbkdf2"): r"\$(?:argon2|scrypt|pbkdf2)[\w-]{0,10}\$(?:[\w./+=$]|,[a-z]=){16,}",
    ("$1$", "$5$", "$6$", "$7$", "$y$", "$apr1$"): r"\$(?:[1567y]|apr1)\$(?:[\w./=]{1,32}\$){1,2}[\w./]{22,}",
    ("$p$", "$h$"): r"\$[PH]\$[\w./]{31}",
    ("pbkdf2", "scrypt:"): r"(?:pbkdf2[_:]sha\d{1,3}|scrypt)[:\d]{0,20}\$[\w./+=$]{16,}",  # Django and Werkzeug
    ("scram-sha-256$",): r"SCRAM-SHA-256\$\d+:[\w+/=$:]{16,}",
    ("md5",): r"\bmd5[0-9a-f]{32}\b",
    ("sha}", "md5}", "sha256}", "sha512}"): r"\{S?(?:SHA|MD5)\d{0,3}\}[\w+/]{20,}=*",  # LDAP
    ("'*", '"*', " *"): r"\*[0-9A-F]{40}\b",  # MySQL
}
_BASE64_PATTERN = r"(?:[A-Za-z0-9+/_=-]|%2[BFbf]|%3[Dd]|\\/)"
_ENCODED_KEY_PATTERNS = {
    # "-----BEGIN" in base64 at each of the three byte offsets, and in hexadecimal.
    ("ls0tls1crudjt", "0tls0tqkvhsu", "tls0tlujfr0lo"): r"(?:LS0tLS1CRUdJT|0tLS0tQkVHSU|tLS0tLUJFR0lO)",
    ("2d2d2d2d2d424547494e",): r"(?i:2d2d2d2d2d424547494e)",
    # The body of a private key without its header: PKCS #8, PKCS #1, elliptic curve and OpenSSH.
    ("ibadanbgkqhkig9w0", "ibaakc"): r"MII[A-Za-z0-9+/]{3}(?:IBADANBgkqhkiG9w0|IBAAKC)",
    ("mighageambmg", "mhccaqee", "mc4caqawbqyd"): r"(?:MIGHAgEAMBMG|MHcCAQEE|MC4CAQAwBQYD)",
    ("b3blbnnzac1rzxktdje",): r"b3BlbnNzaC1rZXktdjE",
}


def build_key_format_rule_set() -> RuleSet:
    space = r"(?:%20|%2520|\+)"
    rules = (
        RedactionRule(("private key",), PRIVATE_KEY_HEADER_PATTERN, r"(?s:.+?)", r"-----END|\z"),
        RedactionRule(("private%2", "private+key"), rf"PRIVATE{space}KEY-----", r"(?:%[0-9a-f]{2}|[\w+/=]){32,}"),
        *(
            RedactionRule(hints, "", f"(?-i:{start}){_BASE64_PATTERN}+")
            for hints, start in _ENCODED_KEY_PATTERNS.items()
        ),
        *(RedactionRule(hints, r"\b", f"(?-i:{key})") for hints, key in _VENDOR_KEY_PATTERNS.items()),
        *(RedactionRule(hints, "", f"(?-i:{digest})") for hints, digest in _PASSWORD_HASH_PATTERNS.items()),
    )
    return RuleSet(rules)


def build_jwk_rule_set() -> RuleSet:
    """Return the rule for the private members of a JSON Web Key."""
    prefix = rf"{QUOTE_PATTERN}(?:[dkpq]|d[pq]|qi){VALUE_START_PATTERN}"
    return RuleSet((RedactionRule(("kty",), prefix, r"[\w-]{22,}"),))
