"""Group series by scrape target, and name the component that each target reports on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from ruleout.catalog.names import find_product_by_name, strip_exporter_affixes, strip_replica_number
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.addresses import LOOPBACK_HOST, Address, parse_address
from ruleout_gateway.formats.metrics.label_conventions import (
    NODE_LABELS,
    POD_LABELS,
    SERVICE_LABELS,
    WORKLOAD_LABELS,
    Labels,
    derive_component_and_instance,
    find_label,
)

PROBE_METRIC = "probe_success"
HOST_METRICS = ("node_uname_info", "node_exporter_build_info", "node_boot_time_seconds")
EXPORTER_METRIC_PATTERN = "([a-z0-9]+)_(?:up|(?:[a-z0-9]+_)*exporter_build_info)"
PROBER_NAME = "blackbox-exporter"

_EXPORTER_METRIC_PATTERN = re.compile(EXPORTER_METRIC_PATTERN)
_APPLICATION_METRIC_PATTERN = re.compile(r"(?:^|_)http_(?:server_)?requests?_|^grpc_server_|^(?:jvm|nodejs|django)_")
_SHARED_JOB_PATTERN = re.compile(
    r"(?:(?:consul|docker|dockerswarm|compose|file|dns|static)(?:[-_](?:sd|services?|containers|targets|configs?))?"
    r"|apps|applications|services|microservices|exporters|containers|targets)"
)
_CONTAINER_ID_PATTERN = re.compile(r"[0-9a-f]{12}")
_COLLECTOR_METRIC_PREFIXES = ("container_", "kube_", "kubelet_")
_NAME_LABELS = (*WORKLOAD_LABELS, *SERVICE_LABELS, *POD_LABELS, "container")


@dataclass
class Target:
    """One scrape target: the series with the same `job` and `instance`."""

    series: list[Labels] = field(default_factory=list)
    component: str = ""
    """The component that the target reports on. `TargetIndex` sets it."""

    @cached_property
    def metrics(self) -> set[str]:
        return {labels.get("__name__", "") for labels in self.series}

    @cached_property
    def metric_prefixes(self) -> set[str]:
        return {metric.partition("_")[0] for metric in self.metrics}

    @cached_property
    def labels(self) -> Labels:
        """The labels that service discovery gave the target."""
        up_series = [labels for labels in self.series if labels.get("__name__") == "up"]
        first, *others = up_series or self.series
        return {
            key: value
            for key, value in first.items()
            if key != "__name__" and all(labels.get(key) == value for labels in others)
        }

    @cached_property
    def address(self) -> Address | None:
        """The address that is scraped, or the one that is probed."""
        return parse_address(self.probed_url if self.is_probe else self.labels["instance"])

    @property
    def probed_url(self) -> str:
        return self.labels.get("target") or self.labels["instance"]

    @cached_property
    def labelled_name(self) -> str:
        """The name that the target's labels alone give."""
        return derive_component_and_instance(self.labels)[0] or self.labels["instance"]

    @cached_property
    def is_probe(self) -> bool:
        return PROBE_METRIC in self.metrics

    @cached_property
    def is_host(self) -> bool:
        return not self.metrics.isdisjoint(HOST_METRICS)

    @cached_property
    def product(self) -> ProductDefinition | None:
        for product in filter(None, map(find_metric_product, sorted(self.metrics))):
            if not (product.identity.is_sidecar and find_label(self.labels, *POD_LABELS)):
                return product
        return find_product_by_name(strip_exporter_affixes(self.labelled_name) or "")

    @cached_property
    def exporter_prefix(self) -> str | None:
        """The prefix of a metric such as `redis_up`, which exporters have. An application may have one as well."""
        if not self.product and any(map(_APPLICATION_METRIC_PATTERN.search, self.metrics)):
            return None
        return min((match[1] for match in map(_EXPORTER_METRIC_PATTERN.fullmatch, self.metrics) if match), default=None)

    @cached_property
    def is_exporter(self) -> bool:
        """Whether the target is a process other than the one that it reports on."""
        if self.is_probe or self.is_host or not self.metrics.isdisjoint(get_exporter_metrics()):
            return True
        if self.product:
            has_exporter_name = strip_exporter_affixes(self.labelled_name) is not None
            return has_exporter_name or bool(self.exporter_prefix)
        return bool(self.exporter_prefix) and any("exporter" in name for name in (self.labelled_name, *self.metrics))

    @cached_property
    def service_addresses(self) -> list[Address]:
        """The addresses of the component, as opposed to those of its exporter."""
        if not self.address or self.is_probe or self.is_host:
            return []
        if not self.is_exporter or "://" in self.labels["instance"]:
            return [self.address]
        if not self.product:
            return []
        is_relabelled = self.address.port in self.product.ports
        return sorted({*self._iter_reported_addresses(self.product), *([self.address] if is_relabelled else [])})

    def find_series_label(self, metric: str, label: str) -> str | None:
        return next((labels.get(label) for labels in self.series if labels.get("__name__") == metric), None)

    def _iter_reported_addresses(self, product: ProductDefinition) -> Iterator[Address]:
        exporter_host = self.address.host if self.address else LOOPBACK_HOST
        for metric, label in product.identity.address_labels.items():
            value = self.find_series_label(metric, label) or ""
            address = parse_address(f"{LOOPBACK_HOST}:{value}" if value.isdigit() else value)
            if address and address.port:
                # An exporter that reports a loopback address runs next to its service.
                yield Address(exporter_host, address.port) if address.host == LOOPBACK_HOST else address


class TargetIndex:
    """The scrape targets of a set of series."""

    def __init__(self, series: Iterable[Labels]) -> None:
        targets_by_key: dict[tuple[str | None, ...], Target] = defaultdict(Target)
        for labels in series:
            if labels.get("instance"):
                is_probe_series = labels.get("__name__", "").startswith("probe_")
                url = labels.get("target") if is_probe_series else None
                targets_by_key[labels.get("job"), labels["instance"], url].series.append(labels)
        self.targets = list(targets_by_key.values())
        self._targets_by_name: dict[str, list[Target]] = defaultdict(list)
        self._targets_by_instance: dict[str, list[Target]] = defaultdict(list)
        self._targets_by_pod: dict[str, list[Target]] = defaultdict(list)
        for target in self.targets:
            self._targets_by_name[target.labelled_name].append(target)
            self._targets_by_instance[target.labels["instance"]].append(target)
            if pod := target.labels.get("pod"):
                self._targets_by_pod[pod].append(target)
        self._shared_jobs = {name for name, targets in self._targets_by_name.items() if _is_shared_job(name, targets)}
        for target in self.targets:
            target.component = _derive_component_name(target, is_shared_job=target.labelled_name in self._shared_jobs)

    def is_shared_job(self, job: str | None) -> bool:
        """Return whether the targets of `job` belong to different components, which only `instance` tells apart."""
        return job is not None and job.rpartition("/")[2] in self._shared_jobs

    def identify_series(self, labels: Labels, metric: str) -> tuple[str | None, str | None]:
        """Return the component and instance of the series of `metric` that has `labels`."""
        component, instance = derive_component_and_instance(labels, metric)
        return self._resolve_component(component, labels, metric), instance

    def identify_group(self, name_labels: Labels, group_labels: Labels, metric: str) -> str | None:
        """Return the component of an aggregate of `metric` with `group_labels`, of which `name_labels` name it."""
        return self._resolve_component(derive_component_and_instance(name_labels)[0], group_labels, metric)

    def _resolve_component(self, name: str | None, labels: Labels, metric: str) -> str | None:
        if metric.startswith(_COLLECTOR_METRIC_PREFIXES):
            return name
        address_targets = self._targets_by_instance.get(labels.get("instance", ""), [])
        targets = [target for target in address_targets if labels.get("job") in (None, target.labels.get("job"))]
        targets = (
            targets or self._targets_by_name.get(name or "") or self._targets_by_pod.get(labels.get("pod", ""), [])
        )
        if len(targets) > 1:
            targets = _select_by_metric(targets, metric)
        if not targets or any(target.component != targets[0].component for target in targets):
            return name
        # A collector, such as OpenTelemetry's, reports on components other than itself.
        is_own_series = targets[0].is_exporter or targets[0].product or name == targets[0].labelled_name
        return targets[0].component if is_own_series else name

    def list_label_values(self, components: Iterable[str]) -> list[str]:
        """Return `components`, and the names that their targets have in labels."""
        names = dict.fromkeys(components)
        targets = [target for target in self.targets if target.component in names]
        jobs = (target.labels.get("job", "") for target in targets if target.is_probe)
        hosts = (target.address.host for target in targets if target.is_host and target.address)
        return list(dict.fromkeys(filter(None, (*names, *(target.labelled_name for target in targets), *jobs, *hosts))))


def find_metric_product(metric: str) -> ProductDefinition | None:
    """Return the product whose server or exporter alone serves `metric`, or None."""
    return _index_products_by_metric().get(metric)


@cache
def get_exporter_metrics() -> set[str]:
    return {product.exporter_metric for product in load_products() if product.exporter_metric}


@cache
def _index_products_by_metric() -> dict[str, ProductDefinition]:
    return {metric: product for product in load_products() for metric in product.identity.metrics}


def _select_by_metric(targets: list[Target], metric: str) -> list[Target]:
    """Return those of `targets` that serve metrics with the prefix of `metric`, or all if none does."""
    prefix = metric.partition("_")[0]
    return [target for target in targets if prefix in target.metric_prefixes] or targets


def _is_shared_job(name: str, targets: list[Target]) -> bool:
    if any(find_label(target.labels, *_NAME_LABELS) for target in targets):
        return False
    kinds = {
        target.product.name if target.product else "host" for target in targets if target.product or target.is_host
    }
    if len(kinds) > 1:
        return True
    hosts = {_extract_host_name(target.address) for target in targets if not target.is_probe}
    is_multi_target_exporter = all(target.is_exporter and "://" in target.labels["instance"] for target in targets)
    if is_multi_target_exporter:
        return len(hosts) > 1
    return bool(_SHARED_JOB_PATTERN.fullmatch(name)) and not all(target.product for target in targets)


def _extract_host_name(address: Address | None) -> str | None:
    """Return the first label of a DNS name without a replica's number, or None for an IP address."""
    if address is None or address.is_ip_address or address.host == "host.docker.internal":
        return None
    return strip_replica_number(address.host.partition(".")[0])


def _derive_component_name(target: Target, *, is_shared_job: bool) -> str:
    if target.is_host:
        return _derive_host_name(target)
    if target.is_probe:
        name = find_label(target.labels, *SERVICE_LABELS)
        return name if name and "blackbox" not in name else PROBER_NAME
    name, product = target.labelled_name, target.product
    if is_shared_job:
        name = _extract_host_name(target.address) or (product.identity.names[0] if product else name)
    subject = strip_exporter_affixes(name) if target.is_exporter else None
    if subject is None:
        return name
    for address in target.service_addresses:
        if (host := _extract_host_name(address)) and strip_exporter_affixes(host) is None and address != target.address:
            return host
    is_abbreviation = product is not None and subject in product.identity.abbreviations
    return product.identity.names[0] if product and is_abbreviation else subject


def _derive_host_name(target: Target) -> str:
    """Return the node label, else the DNS name, else `nodename`, unless that is a container's id."""
    name = derive_component_and_instance(target.labels, HOST_METRICS[0])[0] or target.labelled_name
    if find_label(target.labels, "component", *NODE_LABELS):
        return name
    is_container = "exporter" in name
    if _extract_host_name(target.address) and not is_container:
        return name
    node_name = target.find_series_label(HOST_METRICS[0], "nodename")
    if node_name and not _CONTAINER_ID_PATTERN.fullmatch(node_name):
        return node_name
    return "host" if is_container else name
