"""Rules for e-mail addresses. `user@host` has the same shape, and stays where its context or its names identify it."""

from ruleout.redaction.rule import RedactionRule, RuleSet, build_exemption

_HINTS = ("@", "%40", "%2540", "\\u0040")
_AT_PATTERN = r"(?:@|%40|%2540|\\{1,2}u0040)"
_LOCAL_CHARACTER_PATTERN = r"[\w.+À-ɏ-]"
_DOMAIN_PATTERN = r"(?:[a-z0-9À-ɏ-]{1,63}\.){1,8}[a-z]{2,24}\b"
_SYSTEM_ACCOUNTS = (
    "root|git|ubuntu|ec2-user|centos|debian|azureuser|core|deploy|deployer|ansible|jenkins|app|www-data|nobody"
    "|postgres|mysql|oracle|repl|replicator|rabbit|emqx|hdfs|yarn|hadoop"
)
_HOST_SUFFIXES = (
    # Private zones. A bare `corp.local` is the domain of directory accounts, which name people.
    r"(?:[\w-]{1,63}\.[\w-]{1,63}|[a-z]{0,63}[\d-][\w-]{0,63})\.local|localdomain|localhost|internal|svc|lan|consul"
    # Systemd units and files, as in `getty@tty1.service` and `logo@2x.png`.
    "|service|socket|timer|slice|scope|mount|target|png|jpe?g|gif|svg|webp|[mc]?js|ts|css|json|ya?ml|jar|log|tgz"
    # Service accounts, cloud hosts and the names of SSH algorithms.
    r"|gserviceaccount\.com|amazonaws\.com|azure\.com|windows\.net|mongodb\.net|openssh\.com|libssh\.org"
)
_HOST_ROLES = "db|pg|postgres|mysql|mongo|redis|rabbitmq|kafka|bastion|jump|sftp|ssh|node|host|worker|replica|ip"


def build_email_rule_set() -> RuleSet:
    host_context = (
        r"://[\w.+-]{1,64}"
        r"|\b(?:ssh|scp|sftp|rsync)(?: -\w(?: ?[^\s@]{1,80})?){0,6} [\w.-]{1,64}"
        r"|\b(?:access denied for user|denied to user|ssh connection to) ['\"]?[\w.-]{1,64}"
        rf"|(?:^|[^\w.+-])(?:{_SYSTEM_ACCOUNTS})"
    )
    host = (
        rf"[\w.-]{{1,200}}(?::\d{{2,5}}\b|:[/~]|'s password| port \d"
        r"|: permission denied \(|: connection (?:timed|refused|closed))"
        rf"|(?:[\w-]{{1,63}}\.){{0,8}}(?:{_HOST_SUFFIXES})(?:[^a-z0-9.-]|\.?\z|\.\W)"
        r"|[a-z-]{1,40}\d{1,4}(?:\.[\w-]{1,63}){3}"
        rf"|(?:{_HOST_ROLES})(?:[\d-][\w-]{{0,40}})?\.[\w-]{{1,63}}\.\w"
    )
    address = rf"(?:\b[od]')?[\wÀ-ɏ](?:{_LOCAL_CHARACTER_PATTERN}|%2B|\b[od]'\b){{0,63}}{_AT_PATTERN}{_DOMAIN_PATTERN}"
    rules = (
        build_exemption(host_context, "@", ("@",)),
        # A Kerberos service principal.
        build_exemption(r"\w/[\w-]{1,63}\.[\w.-]{1,200}", r"@(?-i:[A-Z0-9-]{1,63}\.[A-Z])", ("@",)),
        build_exemption("@", host, ("@",)),
        # An escape sequence before an address is not part of it.
        build_exemption(
            r"\\[nrt]|\\u00[23][0-9a-f]|%(?:2[02cf]|3[acd])",
            rf"{_LOCAL_CHARACTER_PATTERN}{{1,64}}{_AT_PATTERN}",
            _HINTS,
        ),
        RedactionRule(_HINTS, "", address),
    )
    return RuleSet(rules, prefilter=rf"(?i){_AT_PATTERN}[\wÀ-ɏ-]+\.")
