"""Extract the service, namespace and time from a question such as "why is checkout slow since 10:05?"."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from ruleout.model.incident import Mode
from ruleout_gateway.application.answering import MAX_QUESTION_LENGTH
from ruleout_gateway.application.schemas import NewInvestigation

_NAME_PATTERN = r"`?([A-Za-z](?:[\w./-]*\w)?)`?"
_SYMPTOM_PATTERN = (
    r"(?:so |very |really |still )?(?:slow|down|fail|crash|broken|error|timing|times? out|return|throw|restart"
    r"|unhealthy|unavailable|degraded|stuck|lag|not\b|latency|[45](?:\d\d|xx))"
)
_NAMESPACE_PATTERNS = (
    rf"\b(?:namespace|ns)\s*[=:]\s*{_NAME_PATTERN}",
    rf"(?:^|\s)-n\s+{_NAME_PATTERN}",
    rf"\bin (?:the )?{_NAME_PATTERN} namespace",
    rf"\b(?:namespace|ns) {_NAME_PATTERN}",
)
_EXPLICIT_SERVICE_PATTERNS = (rf"\b(?:service|svc)\s*[=:]\s*{_NAME_PATTERN}",)
_IMPLICIT_SERVICE_PATTERNS = (
    rf"{_NAME_PATTERN} service\b",
    rf"\b(?:service|svc) {_NAME_PATTERN}",
    (
        rf"\bwhy(?: is|['\N{{RIGHT SINGLE QUOTATION MARK}}]s| are| was| "
        rf"were| does| did| has) (?:the |our )?{_NAME_PATTERN}"
    ),
    rf"{_NAME_PATTERN} (?:(?:is|are|was|keeps|seems|looks|has been|went|started) )?{_SYMPTOM_PATTERN}",
    rf"\b(?:investigate|look (?:at|into)|check|with|on|to|from|of|for) (?:the |our )?{_NAME_PATTERN}",
    rf"^\W*{_NAME_PATTERN}\W*$",
)
_STOP_WORD_PATTERN = re.compile(
    "(?i)an?|the|our|my|this|that|its?|(every|any|some|no)thing|all|what|why|which|who|how|when|is|are|was|were|has|been"
    "|keeps|seems|looks|so|very|really|still|and|or|in|on|at|of|for|to|from|with|since|help|hi|hello|thanks|please|me"
    "|you|we|there|service|svc|namespace|last|past|now|today|going|wrong|slow|down|failing|investigate|guided|UTC"
    "|latency|errors?|traffic|cpu|memory|requests?|calls?|users?|customers?|high|many|see(ing)?|getting|having"
)
_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION_PATTERN = (
    r"(\d{1,4}(?:\.\d+)?|an?|half an?)?\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)\b"
)
_RELATIVE_TIME_PATTERNS = (
    rf"\b(?=\d|an? |half ){_DURATION_PATTERN} ago",
    rf"\b(?:last|past|(?:for|since)(?= (?:\d|an? |half ))) {_DURATION_PATTERN}",
)
_DATETIME_PATTERN = r"\b20\d\d-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:?\d\d)?"
_TIME_OF_DAY_PATTERN = r"\b(?:at|since|from|around|about) (\d\d?)(?=:\d\d| ?[ap]m\b)(?::(\d\d))?(?::\d\d)? ?([ap]m\b)?"


def parse_question(
    text: str, now: datetime, time_zone: tzinfo, known_services: Collection[str]
) -> NewInvestigation | None:
    """Return an investigation request for `text`, or None if it names no service.

    `time_zone` is the user's. `known_services` are the services that have alerted or are configured.
    """
    text = " ".join(text.split())[:MAX_QUESTION_LENGTH]
    namespace = _find_first_name(_NAMESPACE_PATTERNS, text)
    services_by_lowercase_name = {name.lower(): name for name in known_services}
    tokens = [token for token in re.findall(_NAME_PATTERN, text) if token != namespace]
    inferred_service = _find_first_name(_IMPLICIT_SERVICE_PATTERNS, text, excluded_name=namespace)
    mentioned_service = next((token for token in tokens if token.lower() in services_by_lowercase_name), None)
    service = (
        _find_first_name(_EXPLICIT_SERVICE_PATTERNS, text)
        or _find_first_name(_IMPLICIT_SERVICE_PATTERNS[:3], text, excluded_name=namespace)
        or mentioned_service
        or inferred_service
    )
    if service is None:
        return None
    mode_match = re.search(r"\bmode[=: ]\s*(auto|guided|observe)\b|\b(guided)\b", text, re.IGNORECASE)
    return NewInvestigation(
        title=text,
        description=text,
        service=services_by_lowercase_name.get(service.lower(), service),
        namespace=namespace or _find_first_name([rf"\bin {_NAME_PATTERN}"], text, excluded_name=service),
        started_at=_parse_time(
            text, now.astimezone(UTC if re.search(r"\b(?:UTC|GMT)\b", text, re.IGNORECASE) else time_zone)
        ),
        mode=Mode((mode_match[1] or mode_match[2]).lower()) if mode_match else None,
    )


def _find_first_name(patterns: Collection[str], text: str, excluded_name: str | None = None) -> str | None:
    names = (match[1] for pattern in patterns for match in re.finditer(pattern, text, re.IGNORECASE))
    return next((name for name in names if not _STOP_WORD_PATTERN.fullmatch(name) and name != excluded_name), None)


def _parse_time(text: str, now: datetime) -> datetime | None:
    """Return the time in `text`, or None. A time of day means its latest occurrence before `now`."""
    with suppress(ValueError):
        if datetime_match := re.search(_DATETIME_PATTERN, text):
            time = datetime.fromisoformat(datetime_match[0])
            return time.replace(tzinfo=time.tzinfo or now.tzinfo)
        if time_match := re.search(_TIME_OF_DAY_PATTERN, text, re.IGNORECASE):
            meridiem = (time_match[3] or "").lower()
            hour = int(time_match[1]) % 12 + 12 * (meridiem == "pm") if meridiem else int(time_match[1])
            time = now.replace(hour=hour, minute=int(time_match[2] or 0), second=0, microsecond=0)
            return time - timedelta(days=time > now or "yesterday" in text.lower())
    if duration_match := next(
        filter(None, (re.search(pattern, text.lower()) for pattern in _RELATIVE_TIME_PATTERNS)), None
    ):
        amount = duration_match[1] or "a"
        count = float(amount) if amount[0].isdigit() else 0.5 if amount.startswith("half") else 1
        return now - timedelta(seconds=count * _SECONDS_BY_UNIT[duration_match[2][0]])
    return None
