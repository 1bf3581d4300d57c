"""Query packs: data files that define how to query the metrics of an exporter."""

import re
import sys
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, ValidationError, model_validator

from ruleout.catalog.product_schema import QueryLanguage
from ruleout.catalog.products import load_products, parse_section
from ruleout.errors import InputError
from ruleout.model.base import FrozenModel
from ruleout_gateway.formats.quoting import LabelName

BUILTIN_PACKS_DIRECTORY = Path(__file__).parent / "packs"
# A literal prefix, then only words and flat groups, so that no alternative or quantifier can bypass the prefix.
_LITERAL_PREFIX_PATTERN = re.compile(r"(\w++)(?:\w|\([\w|?:]*\)\??)*", re.ASCII)


TargetKind = Literal["services", "exporters"]


class Aggregation(StrEnum):
    MAX = "max"
    MIN = "min"
    SUM = "sum"
    AVG = "avg"
    RATE = "rate"
    FAILURES = "failures"
    """The percentage of a counter's increase that has a failure status."""
    P50 = "p50"
    P95 = "p95"
    CHANGES = "changes"
    """The number of times that a gauge has changed, as a counter."""


_SUFFIX_BY_AGGREGATION = {
    Aggregation.RATE: "_per_second",
    Aggregation.FAILURES: "_error_percent",
    Aggregation.P50: "_p50",
    Aggregation.P95: "_p95",
}


class PackRule(FrozenModel, extra="forbid", coerce_numbers_to_str=True):
    metric: re.Pattern[str]
    """Must match a whole name."""
    aggregations: tuple[Aggregation, ...] = Field(default=(Aggregation.MAX,), alias="read")
    query: str | None = None
    """A query template that replaces `read`. It may use `$metric`, `$by`, `$scope` and `$rate`."""
    name: str | None = None
    """The series name, by which analysts classify the series. It may reference the groups of `metric`."""
    where: str | None = None
    by: tuple[LabelName, ...] = ()
    """The first of these labels that exists identifies the component."""
    keep: tuple[LabelName, ...] = ()
    """Labels that are not aggregated away."""
    replicas: bool | Literal["always"] | None = None
    """Whether to keep one series per replica, as long as they are few. `always` also names a sole replica."""
    targets: TargetKind | None = None
    """Restricts the rule to the scrape targets that are separate exporters, or to all others."""
    merge: bool = False
    """Whether to read every metric that yields this series name, not only the first."""

    @model_validator(mode="after")
    def _validate_name_template(self) -> "PackRule":
        try:
            self.metric.sub(self.name or "", "")
        except (re.error, IndexError) as error:
            raise ValueError(f"name: {error}") from None
        return self


class QueryPack(FrozenModel, extra="forbid", coerce_numbers_to_str=True):
    by: tuple[LabelName, ...] = ()
    where: str | None = None
    replicas: bool = False
    targets: TargetKind | None = None
    shared: bool = False
    """Whether the measured system serves all namespaces, so that no namespace filter applies."""
    fallback: bool = False
    """Whether the pack applies only to metrics that no other pack matches, each with its first matching rule."""
    metric_pattern: re.Pattern[str] | None = Field(default=None, alias="claims")
    """Additional metric names that fallback packs must skip."""
    rules: tuple[PackRule, ...] = Field(min_length=1)


@dataclass(frozen=True)
class SeriesRequest:
    """One series to compute for each component."""

    metric: str
    name: str
    aggregation: Aggregation
    rule: PackRule
    pack: QueryPack

    @property
    def keeps_replicas(self) -> bool:
        return self.pack.replicas if self.rule.replicas is None else bool(self.rule.replicas)

    @property
    def targets(self) -> TargetKind | None:
        return self.rule.targets or self.pack.targets


def load_packs(language: QueryLanguage, user_paths: Sequence[Path]) -> list[QueryPack]:
    """Load the built-in packs for `language` and `user_paths`. A user's file replaces the built-in of the same name."""
    user_packs = {path.stem: _load_pack(path) for path in user_paths}
    return list((_load_builtin_packs(language) | user_packs).values())


@cache
def _load_builtin_packs(language: QueryLanguage) -> dict[str, QueryPack]:
    """Return the generic packs and those of the catalog's products, by file name in alphabetical order."""
    packs = {path.stem: _load_pack(path) for path in (BUILTIN_PACKS_DIRECTORY / language).glob("*.yaml")}
    for product in load_products():
        if language in product.queries:
            section = product.queries[language]
            packs[product.path.stem] = parse_section(QueryPack, section, product.path, "queries", language)
    return dict(sorted(packs.items()))


@cache
def _load_pack(path: Path) -> QueryPack:
    try:
        return QueryPack.model_validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"{path}: {'.'.join(map(str, first_error['loc'])) or 'the pack'}: {first_error['msg']}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


def build_series_requests(
    packs: Sequence[QueryPack], names: Iterable[str]
) -> tuple[list[SeriesRequest], list[SeriesRequest]]:
    """Return the requests of regular packs and those of fallback packs for the metric `names`, in rule order."""
    names = sorted(names)
    pack_requests: list[SeriesRequest] = []
    fallback_requests: list[SeriesRequest] = []
    matched_metrics: set[str] = set()
    for pack in sorted(packs, key=lambda pack: pack.fallback):
        matched_metrics.update(list_claimed_metrics([pack], names))
        for rule in pack.rules:
            for match in filter(None, map(rule.metric.fullmatch, _filter_by_prefix(names, rule.metric))):
                if not (pack.fallback and match[0] in matched_metrics):
                    matched_metrics.add(match[0])
                    requests = [
                        SeriesRequest(match[0], _build_series_name(match, rule, aggregation), aggregation, rule, pack)
                        for aggregation in rule.aggregations
                    ]
                    (fallback_requests if pack.fallback else pack_requests).extend(requests)
    # Two metrics may yield the same series, such as a request counter and a latency histogram's count.
    first_by_name = {request.name: request for request in reversed(pack_requests + fallback_requests)}

    def drop_duplicates(requests: list[SeriesRequest]) -> list[SeriesRequest]:
        return [request for request in requests if request.rule.merge or first_by_name[request.name] is request]

    return drop_duplicates(pack_requests), drop_duplicates(fallback_requests)


def _filter_by_prefix(sorted_names: list[str], pattern: re.Pattern[str]) -> list[str]:
    """Return those of `sorted_names` that start with the literal prefix of `pattern`.

    A large source has ten thousand names, which is too many to match against every rule.
    """
    match = _LITERAL_PREFIX_PATTERN.fullmatch(pattern.pattern)
    if not match or pattern.flags & re.IGNORECASE:
        return sorted_names
    start, end = (bisect_left(sorted_names, bound) for bound in (match[1], match[1] + chr(sys.maxunicode)))
    return sorted_names[start:end]


def list_claimed_metrics(packs: Sequence[QueryPack], names: Collection[str]) -> list[str]:
    """Return the metric `names` that one of `packs` claims."""
    patterns = [pack.metric_pattern for pack in packs if pack.metric_pattern]
    return list({name: None for pattern in patterns for name in filter(pattern.fullmatch, names)})


def list_ignored_metrics(names: Iterable[str], requests: Sequence[SeriesRequest]) -> list[str]:
    """Return the metric `names` that none of `requests` reads, in alphabetical order."""
    queries = " ".join(f"{request.metric} {request.rule.query or ''}" for request in requests)
    return sorted(set(names) - set(re.findall(r"[\w:]+", queries)))


def _build_series_name(match: re.Match[str], rule: PackRule, aggregation: Aggregation) -> str:
    if rule.query or aggregation not in _SUFFIX_BY_AGGREGATION:
        return match.expand(rule.name) if rule.name else match[0]
    stem = match.expand(rule.name) if rule.name else re.sub(r"(_total|_count|_bucket)$", "", match[0])
    return stem + _SUFFIX_BY_AGGREGATION[aggregation]
