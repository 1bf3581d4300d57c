"""Extract network endpoints from text, and look up component names by abbreviation or misspelling."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from ruleout.catalog.products import join_patterns

MIN_TYPO_SIMILARITY = 0.8
MAX_TYPO_DISTANCE = 3
"""Two names differ by a typo if they have this similarity and at most this many inserted or deleted characters."""

_HOST_PATTERN = r"([a-z0-9](?:[\w.-]{0,200}[a-z0-9])?)"
_URL_PATTERN = re.compile(rf"://(?:[^/@\s\"']{{0,200}}@)?{_HOST_PATTERN}(?::(\d{{2,5}}))?(?![\w$@{{-])", re.I)
_HOST_PORT_PATTERN = re.compile(
    rf"(?<![\w./@$-]){_HOST_PATTERN}(?:/[\d.]+|/<unresolved>)?:(\d{{2,5}})(?![\w:.-]\w|\w)", re.I
)
_ADDRESS_PREFIX_PATTERN = join_patterns(lambda product: product.address_prefix)
_PREFIXED_ADDRESS_PATTERN = re.compile(rf"(?:{_ADDRESS_PREFIX_PATTERN}){_HOST_PATTERN}:(\d{{2,5}})", re.I)
# The connection strings of ADO.NET, ODBC and libpq
_KEYWORD_HOST_PATTERN = re.compile(
    rf"(?:^|[; ])(?:server|host|data source)=(?:tcp:)?{_HOST_PATTERN}(?:,(\d{{2,5}}))?(?![^; ])", re.I
)
_KEYWORD_PORT_PATTERN = re.compile(r"(?:^|[; ])port=(\d{2,5})\b", re.I)
_KEYWORD_LOGIN_PATTERN = re.compile(r"(?i)(?:^|[; ])(?:database|dbname|initial catalog|user(?:name| id)?|uid)=")
_ERROR_HOST_PATTERN = re.compile(
    r"(?:lookup(?! address information)|unknownhostexception:|enotfound|eai_again|resolution failed for"
    r"|resolve host:?|failed to resolve|can't resolve|not found in upstream|bad address|host=|server (?:at|on)"
    r"|translate host name|server host|getaddrinfo for|:53\] query"
    r"|instances? (?:available )?for(?: the service)?|servers? (?:available )?for (?:service|client):|waiting for)"
    rf" ?\\?[\"']?{_HOST_PATTERN}(?:\\?[\"']?(?: \([\d.]+\))?(?:, port[ =]|:)(\d{{2,5}}))?",
    re.I,
)
_NON_HOST_PATTERN = re.compile(
    r"(?i)[\d.]*\d(?<!\.\d)(?<!\.\d\d)(?<!\.\d\d\d)|ipv[46]|name|host|the|an?|.*\.(?:java|go|py|js|ts|cs|rb|cc?|kt|php)"
)
_LOCALHOST_PATTERN = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0")
_STOP_WORDS = {"service", "svc"}


class Endpoint(NamedTuple):
    host: str
    port: int | None = None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def name(self) -> str:
        """The first label of the host."""
        return self.host.partition(".")[0]

    @property
    def is_ip_address(self) -> bool:
        return self.host.replace(".", "").isdigit()

    @property
    def is_local(self) -> bool:
        return bool(_LOCALHOST_PATTERN.fullmatch(self.host))


def extract_endpoints(text: str, *, is_log_message: bool = False) -> list[Endpoint]:
    """Return the distinct endpoints of the URLs, `host:port` pairs and connection strings in `text`.

    With `is_log_message`, include the hosts that well-known error messages name.
    """
    patterns = [_URL_PATTERN, _HOST_PORT_PATTERN, _PREFIXED_ADDRESS_PATTERN]
    if is_log_message:
        patterns.insert(0, _ERROR_HOST_PATTERN)
    host_ports = [match for pattern in patterns for match in pattern.findall(text)]
    if "=" in text and _KEYWORD_LOGIN_PATTERN.search(text):
        default_port = next(iter(_KEYWORD_PORT_PATTERN.findall(text)), "")
        host_ports += [(host, port or default_port) for host, port in _KEYWORD_HOST_PATTERN.findall(text)]
    endpoints = [
        Endpoint(host.lower(), int(port) if port else None)
        for host, port in host_ports
        if not _NON_HOST_PATTERN.fullmatch(host)
    ]
    hosts_with_port = {endpoint.host for endpoint in endpoints if endpoint.port}
    return [endpoint for endpoint in dict.fromkeys(endpoints) if endpoint.port or endpoint.host not in hosts_with_port]


def split_words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _compute_edit_distance(first: str, second: str) -> int:
    common_length = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return len(first) + len(second) - 2 * common_length


class FuzzyNameIndex:
    """A set of names that supports lookup by abbreviation and by misspelling."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = sorted(names)
        prefix_counts = Counter(name_words[0] for name in names if len(name_words := split_words(name)) > 1)
        self._prefixes = {word for word, count in prefix_counts.items() if count > max(2, len(names) / 3)}
        self._names_by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self._names_by_stem[self.compute_stem(name)].append(name)
        self._typo_cache: dict[str, str | None] = {}

    def compute_stem(self, name: str) -> str:
        """Return the stem of `name`.

        If most names begin with `shop-`, then `shop-order-service`, `ORDER_SVC` and `orders` have the same stem.
        """
        parts = split_words(name)
        stem_words = [
            word
            for index, word in enumerate(parts)
            if word not in _STOP_WORDS and (index or word not in self._prefixes)
        ]
        return "".join(stem_words).removesuffix("service").removesuffix("s")

    def find_by_hints(self, hints: Iterable[str]) -> str | None:
        """Return the name for the first of `hints` whose stem matches exactly one name, or None."""
        matches = (self._names_by_stem.get(stem, ()) for hint in hints if (stem := self.compute_stem(hint)))
        return next((names[0] for names in matches if len(names) == 1), None)

    def find_by_typo(self, name: str) -> str | None:
        """Return the indexed name that `name` misspells or extends by up to two words, or None."""
        if name not in self._typo_cache:
            other_names = [candidate for candidate in self._names if candidate != name]
            contained_names = [
                candidate
                for candidate in other_names
                if f"-{candidate}-" in f"-{name}-" and len(split_words(name)) - len(split_words(candidate)) <= 2
            ]
            similar_names = get_close_matches(name, other_names, 1, MIN_TYPO_SIMILARITY)
            typo_matches = [
                candidate for candidate in similar_names if _compute_edit_distance(name, candidate) <= MAX_TYPO_DISTANCE
            ]
            self._typo_cache[name] = next(iter(typo_matches or sorted(contained_names, key=len, reverse=True)), None)
        return self._typo_cache[name]
