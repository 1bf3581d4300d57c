"""The series of small stacks under the label conventions of each kind of service discovery, with their models."""

from dataclasses import dataclass, field

REQUESTS = "http_requests_total"


def build_target(labels, *series):
    """Return the label sets of a target: `up`, its CPU time, and each of `series`, a name or a (name, labels) pair."""
    pairs = [(item, {}) if isinstance(item, str) else item for item in ("up", "process_cpu_seconds_total", *series)]
    return [{"__name__": name} | labels | series_labels for name, series_labels in pairs]


def build_application(labels, *series, route="/orders"):
    return build_target(labels, (REQUESTS, {"code": "200", "route": route}), *series)


@dataclass
class Stack:
    targets: list
    products: dict
    """The product of each service, or None for an application."""
    calls: dict
    """The basis of each call."""
    exporters: dict = field(default_factory=dict)
    """The component that each exporter reports on."""
    platform: str = "unknown"

    @property
    def series(self):
        return [labels for target in self.targets for labels in target]

    def assert_model(self, system):
        services = [profile for profile in system.components if profile.role == "service"]
        assert {profile.name: profile.product for profile in services} == self.products
        assert {profile.platform for profile in services} == {self.platform}
        assert {profile.name: profile.monitors for profile in system.components if profile.monitors} == self.exporters
        assert {(call.caller, call.callee): call.basis for call in system.calls} == self.calls


def _build_pod_labels(service, pod, address):
    return {"job": service, "service": service, "namespace": "shop", "pod": pod, "instance": address}


def _build_compose_labels(service, address):
    return {"job": "docker", "compose_service": service, "instance": address}


STACKS = {
    "static": Stack(
        [
            build_target(
                {"job": "lb", "instance": "10.0.0.1:8405"},
                "haproxy_process_build_info",
                ("haproxy_server_status", {"proxy": "be_orders", "server": "s1", "state": "DOWN"}),
            ),
            *(
                build_application({"job": "orders", "instance": f"10.0.0.{host}:8080"}, "hikaricp_connections_active")
                for host in (2, 3)
            ),
            build_target({"job": "mysqld_exporter", "instance": "10.0.0.4:9104"}, "mysql_up"),
            build_target(
                {"job": "node_exporter", "instance": "10.0.0.4:9100"},
                ("node_uname_info", {"nodename": "db01"}),
                "node_boot_time_seconds",
            ),
        ],
        products={"lb": "haproxy", "orders": None, "mysql": "mysql"},
        calls={("lb", "orders"): "observed", ("orders", "mysql"): "inferred"},
        exporters={"mysqld_exporter": "mysql", "db01-node-exporter": "db01"},
    ),
    "shared_jobs": Stack(
        [
            build_application(
                {"job": "apps", "instance": "web-1:8000"},
                ("http_client_requests_seconds_count", {"client_name": "billing"}),
            ),
            build_application({"job": "apps", "instance": "web-2:8000"}),
            build_application({"job": "apps", "instance": "billing:8000"}, route="/invoices"),
            build_target({"job": "infra", "instance": "memcached-exporter:9150"}, "memcached_up"),
            build_target(
                {"job": "infra", "instance": "postgres-exporter:9187"},
                "pg_up",
                ("pg_static", {"server": "ledger:5432"}),
                ("pg_stat_activity_count", {"application_name": "billing", "state": "active"}),
            ),
        ],
        products={"web": None, "billing": None, "memcached": "memcached", "ledger": "postgresql"},
        calls={
            ("web", "billing"): "observed",
            ("billing", "ledger"): "observed",
            ("web", "memcached"): "assumed",
            ("billing", "memcached"): "assumed",
        },
        exporters={"memcached-exporter": "memcached", "ledger-exporter": "ledger"},
    ),
    "compose": Stack(
        [
            build_target(
                _build_compose_labels("edge", "172.18.0.2:8082"),
                "traefik_config_reloads_total",
                ("traefik_service_requests_total", {"service": "catalog-shop@docker", "code": "200"}),
            ),
            build_application(
                _build_compose_labels("catalog", "172.18.0.3:3000"),
                ("mongodb_driver_pool_size", {"server_address": "mongo:27017"}),
            ),
            build_target(_build_compose_labels("mongodb-exporter", "172.18.0.4:9216"), "mongodb_up"),
        ],
        products={"edge": "traefik", "catalog": None, "mongodb": "mongodb"},
        calls={("edge", "catalog"): "observed", ("catalog", "mongodb"): "observed"},
        exporters={"mongodb-exporter": "mongodb"},
        platform="compose",
    ),
    "consul": Stack(
        [
            build_target(
                {"job": "consul", "consul_service": "gateway", "instance": "10.1.0.1:9901"},
                "envoy_server_live",
                ("envoy_cluster_upstream_rq_total", {"envoy_cluster_name": "stock_cluster"}),
            ),
            build_application(
                {"job": "consul", "consul_service": "stock", "instance": "10.1.0.2:21001"}, "pgxpool_acquired_conns"
            ),
            build_target({"job": "consul", "consul_service": "pgbouncer", "instance": "10.1.0.3:9127"}, "pgbouncer_up"),
            build_target({"job": "consul", "consul_service": "pg-exporter", "instance": "10.1.0.4:9187"}, "pg_up"),
        ],
        products={"gateway": "envoy", "stock": None, "pgbouncer": "pgbouncer", "postgres": "postgresql"},
        calls={
            ("gateway", "stock"): "observed",
            ("stock", "pgbouncer"): "inferred",
            ("pgbouncer", "postgres"): "inferred",
        },
        exporters={"pgbouncer-exporter": "pgbouncer", "pg-exporter": "postgres"},
    ),
    "kubernetes": Stack(
        [
            build_application(
                _build_pod_labels("cart", "cart-7d9f8b6c5d-x2x4z", "10.42.0.5:8080"),
                "envoy_server_live",
                ("db_client_operation_duration_seconds_count", {"server_address": "sessions.shop.svc.cluster.local"}),
                ("rabbitmq_published_total", {}),
            ),
            build_target(_build_pod_labels("sessions-metrics", "sessions-0", "10.42.0.6:9121"), "redis_up"),
            build_target(
                _build_pod_labels(
                    "prometheus-rabbitmq-exporter", "prometheus-rabbitmq-exporter-5d8f7c6b9-x2v4k", "10.42.0.7:9419"
                ),
                "rabbitmq_up",
            ),
        ],
        products={"cart": None, "sessions": "redis", "rabbitmq": "rabbitmq"},
        calls={("cart", "sessions"): "observed", ("cart", "rabbitmq"): "inferred"},
        exporters={"sessions-exporter": "sessions", "prometheus-rabbitmq-exporter": "rabbitmq"},
        platform="kubernetes",
    ),
}
