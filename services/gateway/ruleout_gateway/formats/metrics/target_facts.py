"""State what the labels of scrape targets show: products, platforms, addresses, replicas and calls."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from ruleout.catalog.names import normalize_name, strip_exporter_affixes, strip_replica_number
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.addresses import parse_url_path
from ruleout.model.system import Attribute, Fact, Platform, Role
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.metrics.label_conventions import (
    COMPOSE_LABELS,
    NODE_LABELS,
    POD_LABELS,
    UNIT_LABELS,
    Labels,
    find_label,
    identify_platform,
)
from ruleout_gateway.formats.metrics.targets import PROBER_NAME, Target, TargetIndex

CLIENT_METRIC_PATTERN = (
    "(?:.*_)?(?:(?:http|rpc|grpc|db)_?client|client_requests?|outbound|outgoing|upstream|dependency|downstream)"
    "_(?:.*_)?(?:count|total)"
)
PEER_LABELS = (
    *("peer_service", "server_address", "net_peer_name", "client_name", "clientName", "grpc_target", "upstream"),
    *("dependency", "downstream", "target_service", "target", "peer", "host"),
)
PORT_LABELS = ("server_port", "net_peer_port")
DATABASE_LABELS = ("db_system", "db_system_name")
SERVER_METRIC_PATTERN = "(?:.*_)?http_(?:server_)?requests?_(?:.*_)?(?:count|total)|http_server_duration_.*count"
ROUTE_LABELS = ("http_route", "route", "url_rule", "uri", "handler", "path", "endpoint")
CERTIFICATE_METRIC, CERTIFICATE_LABEL = "probe_ssl_last_chain_info", "subject"
UNIT_METRICS = ("node_systemd_unit_state", "systemd_unit_state")
CONTAINER_METRIC = "container_last_seen"

_CLIENT_METRIC_PATTERN = re.compile(CLIENT_METRIC_PATTERN)
_SERVER_METRIC_PATTERN = re.compile(SERVER_METRIC_PATTERN)
_COMMON_NAME_PATTERN = re.compile(r"CN=([^,]+)")
_PLACEHOLDER_VALUES = (None, "", "none", "unknown", "user")

_Statement = tuple[Attribute, str | None]


@cache
def get_call_labels() -> dict[str, tuple[str, str]]:
    """Return the caller label and the callee label of each metric that counts calls."""
    product_labels = {metric: labels for product in load_products() for metric, labels in product.call_metrics.items()}
    return {"traces_service_graph_request_total": ("client", "server")} | product_labels


def describe_targets(series: Iterable[Labels], file: InputFile) -> TargetIndex:
    """Return the targets of `series`, which are all those in `file`, and add the facts about them to `file`."""
    index = TargetIndex(series)
    file.facts += list_target_facts(index)
    return index


def list_target_facts(index: TargetIndex) -> list[Fact]:
    """Return the distinct facts about the targets in `index`."""
    facts = [fact for target in index.targets for fact in (*_describe_target(target), *_describe_series(target, index))]
    return list(dict.fromkeys(facts))


def _describe_target(target: Target) -> Iterator[Fact]:
    labels = target.labels
    source = f"job {labels['job']}" if "job" in labels else f"instance {labels['instance']}"
    statements_by_component = {target.component: list(_iter_component_statements(target))}
    if target.is_exporter:
        statements_by_component.setdefault(_derive_exporter_name(target), []).extend(_iter_exporter_statements(target))
    if target.is_probe and target.address:
        subject = _COMMON_NAME_PATTERN.search(target.find_series_label(CERTIFICATE_METRIC, CERTIFICATE_LABEL) or "")
        is_labelled = target.component != PROBER_NAME
        statements_by_component.setdefault(target.component if is_labelled else f"probe {target.address}", []).extend(
            [
                (Attribute.ROLE, None if is_labelled else Role.ENDPOINT),
                (Attribute.ADDRESS, str(target.address)),
                (Attribute.ROUTE, parse_url_path(target.probed_url)),
                (Attribute.CERTIFICATE_NAME, subject[1] if subject else None),
            ]
        )
    for component, statements in statements_by_component.items():
        yield from (Fact(component, attribute, str(value), source) for attribute, value in statements if value)


def _derive_exporter_name(target: Target) -> str:
    if target.is_probe:
        return PROBER_NAME
    if target.is_host:
        return f"{target.component}-node-exporter"
    return target.labelled_name if strip_exporter_affixes(target.labelled_name) else f"{target.component}-exporter"


def _iter_component_statements(target: Target) -> Iterator[_Statement]:
    labels, address = target.labels, target.address
    if target.is_probe:
        return
    if target.is_host:
        yield Attribute.ROLE, Role.HOST
        yield Attribute.ADDRESS, address.host if address else None
        return
    yield Attribute.ROLE, Role.MONITORING if target.product and target.product.identity.kind == "monitoring" else None
    yield Attribute.PRODUCT, target.product.path.stem if target.product else None
    yield Attribute.UNKNOWN_METRICS, target.exporter_prefix if target.is_exporter and not target.product else None
    yield Attribute.PLATFORM, _identify_target_platform(target)
    yield from ((Attribute.ADDRESS, str(service_address)) for service_address in target.service_addresses)
    if target.is_exporter and strip_exporter_affixes(target.labelled_name):
        return
    yield Attribute.REPLICA, find_label(labels, *POD_LABELS) or (None if target.is_exporter else labels["instance"])
    yield Attribute.HOST, find_label(labels, *NODE_LABELS) or (address.host if address else None)
    yield Attribute.UNIT, find_label(labels, *COMPOSE_LABELS, *UNIT_LABELS)
    yield from ((Attribute.ALIAS, find_label(labels, key)) for key in ("job", "service", "app", "container"))


def _iter_exporter_statements(target: Target) -> Iterator[_Statement]:
    yield Attribute.ROLE, Role.MONITORING
    yield Attribute.MONITORS, None if target.is_probe else target.component
    yield Attribute.REPLICA, find_label(target.labels, *POD_LABELS) or target.labels["instance"]
    yield Attribute.PLATFORM, _identify_target_platform(target)
    yield Attribute.ALIAS, target.labels.get("job") if target.is_probe else None


def _identify_target_platform(target: Target) -> Platform | None:
    platform = identify_platform(target.labels)
    if platform is not Platform.UNKNOWN:
        return platform
    # Compose names a container <project>-<service>-<number>.
    host = normalize_name(target.address.host) if target.address else ""
    service = strip_replica_number(host)
    is_container = "." not in host and service != host and service.endswith(f"-{normalize_name(target.labelled_name)}")
    return Platform.COMPOSE if is_container else None


def _describe_series(target: Target, index: TargetIndex) -> Iterator[Fact]:
    for labels in target.series:
        metric = labels.get("__name__", "")
        if metric in get_call_labels():
            caller, callee = (labels.get(key) for key in get_call_labels()[metric])
            if caller and callee and {caller, callee}.isdisjoint(_PLACEHOLDER_VALUES):
                yield Fact(caller, Attribute.CALLS, callee, metric)
        elif metric in UNIT_METRICS and labels.get("name", "").endswith(".service"):
            yield from list_unit_facts(labels["name"], Platform.SYSTEMD, metric)
        elif metric == CONTAINER_METRIC and (service := find_label(labels, *COMPOSE_LABELS)):
            yield from list_unit_facts(service, Platform.COMPOSE, metric)
        else:
            for attribute, value in _iter_series_statements(target, labels, metric):
                if value:
                    yield Fact(index.identify_series(labels, metric)[0] or target.component, attribute, value, metric)


def list_unit_facts(unit: str, platform: Platform, source: str) -> list[Fact]:
    """Return the facts that `unit` runs on `platform`. They apply to the component that the name resolves to."""
    return [Fact(unit, Attribute.PLATFORM, platform, source), Fact(unit, Attribute.UNIT, unit, source)]


def _iter_series_statements(target: Target, labels: Labels, metric: str) -> Iterator[_Statement]:
    def find_own_label(keys: tuple[str, ...]) -> str | None:
        has_up_series = "up" in target.metrics
        values = (labels.get(key) for key in keys if not (has_up_series and key in target.labels))
        return next((value for value in values if value not in _PLACEHOLDER_VALUES), None)

    if target.product:
        identity = target.product.identity
        if metric in identity.callee_labels:
            host, *ports = (labels.get(key) for key in identity.callee_labels[metric])
            yield Attribute.CALLS, ":".join(filter(None, (host, *ports))) if host else None
        if metric in identity.caller_labels:
            yield Attribute.CALLED_BY, labels.get(identity.caller_labels[metric])
        return
    client_product = _index_products_by_client_metric().get(metric)
    yield Attribute.USES_PRODUCT, client_product.path.stem if client_product else None
    if client_product or _CLIENT_METRIC_PATTERN.fullmatch(metric):
        peer, port = find_own_label(PEER_LABELS), find_own_label(PORT_LABELS)
        yield Attribute.CALLS, f"{peer}:{port}" if peer and port and ":" not in peer else peer
        yield Attribute.USES_PRODUCT, find_own_label(DATABASE_LABELS)
    elif _SERVER_METRIC_PATTERN.fullmatch(metric):
        routes = (labels.get(key, "") for key in ROUTE_LABELS)
        yield Attribute.ROUTE, next((route for route in routes if route.startswith("/")), "/")


@cache
def _index_products_by_client_metric() -> dict[str, ProductDefinition]:
    return {metric: product for product in load_products() for metric in product.identity.client_metrics}
