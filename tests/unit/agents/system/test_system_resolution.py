import json
import random
from pathlib import PurePosixPath

import pytest

from ruleout.catalog.names import is_name_of_component, list_name_variants
from ruleout.model.addresses import Address, parse_address
from ruleout.model.incident import DataKind
from ruleout_agents.features.system_description import describe_system
from ruleout_agents.features.system_resolution import resolve_system
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.formats.logs.log_files import infer_log_component
from ruleout_gateway.query.diagnostics import diagnose_files
from tests.support.incident_builder import run_investigation
from tests.support.stacks import STACKS, build_application, build_target
from tests.unit.gateway.sources.test_live_investigations import run_cli

START_SECONDS = 1_741_946_400
INFO_LINE = "2025-03-14 10:01:00 INFO ready\n"
POSTGRES_LINE = "2025-03-14 10:01:00.000 UTC [12] LOG:  checkpoint starting: time\n"
API = [labels for port in (81, 82) for labels in build_application({"job": "api", "instance": f"127.0.0.1:{port}"})]
POSTGRES = build_target({"job": "postgres", "instance": "127.0.0.1:9187"}, "pg_up")
REDIS = build_target({"job": "cache", "instance": "127.0.0.1:9121"}, "redis_up")
NGINX = build_target({"job": "nginx", "instance": "127.0.0.1:9113"}, "nginx_up")


def build_probe(url, *series):
    return build_target({"job": "blackbox", "instance": url}, "probe_success", *series)


def format_error(text):
    return f"2025-03-14 10:01:00 ERROR {text}\n"


@pytest.fixture
def write_incident(tmp_path):
    def write_incident(series, files=None):
        values = [[START_SECONDS + 15 * index, "1"] for index in range(12)]
        result = [{"metric": labels, "values": values} for labels in series]
        dump = {"prometheus.json": json.dumps({"data": {"resultType": "matrix", "result": result}})} if series else {}
        for name, text in (dump | (files or {})).items():
            path = tmp_path / "incident" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path / "incident"

    return write_incident


@pytest.fixture
def diagnose(write_incident):
    return lambda *arguments: diagnose_files(read_incident(write_incident(*arguments)), describe_system)


def get_profiles(diagnostics):
    return {profile.name: profile for profile in diagnostics.system.components if profile.role != "monitoring"}


def get_calls(diagnostics):
    calls = diagnostics.system.calls
    return {(call.caller, call.callee): call.basis for call in calls if call.basis != "assumed"}


def resolve_tables(incident_data):
    return resolve_system(incident_data.incident, incident_data.tables).tables


def list_series(directory, metric_prefix):
    incident_data = read_incident(directory)
    metrics = resolve_tables(incident_data)[DataKind.METRICS]
    rows = metrics.select("component", "metric", "instance").rows()
    return {(component, instance) for component, metric, instance in rows if metric.startswith(metric_prefix)}


@pytest.mark.parametrize("name", STACKS)
def test_model_is_independent_of_label_convention_and_series_order(diagnose, name):
    series = STACKS[name].series
    system = diagnose(series).system
    STACKS[name].assert_model(system)
    random.Random(0).shuffle(series)
    assert diagnose(series).system == system


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("logs/api-1.log", "api-1"),
        ("/var/log/nginx/error.log.2.gz", "nginx"),
        ("apache2/access_log", "apache2"),
        ("postgresql/postgresql-15-main.log.1", "postgresql"),
        ("postgresql-2025-03-14_100000.log", "postgresql"),
        ("haproxy.log-20250314.gz", "haproxy"),
        ("orders.2025-03-14.0.log", "orders"),
        ("mysql/mysql-slow.log", "mysql"),
        ("shop.access.log", "shop"),
        ("cart/0.log", "cart"),
        ("error.log", "error"),
    ],
)
def test_log_name_ignores_rotation_and_stream(path, expected):
    assert infer_log_component(PurePosixPath(path)) == expected


@pytest.mark.parametrize(
    ("name", "component", "expected"),
    [
        ("shop-api-1", "api", True),
        ("postgresql@15-main.service", "postgres", True),
        ("mariadb.service", "mysql", True),
        ("apiary", "api", False),
        ("mysql-backup", "mysql", False),
    ],
)
def test_unit_and_container_names_match_component(name, component, expected):
    assert is_name_of_component(name, component) is expected


def test_logs_join_components_by_replica_number_product_name_and_format(diagnose):
    files = {"api-1.log": INFO_LINE, "api-2.log": INFO_LINE, "redis-server.log": INFO_LINE, "db.log": POSTGRES_LINE}
    profiles = get_profiles(diagnose(API + POSTGRES + REDIS, files))
    assert {name: profile.aliases for name, profile in profiles.items()} == {
        "api": ("api-1", "api-1.log", "api-2", "api-2.log"),
        "cache": ("redis-server", "redis-server.log"),
        "postgres": ("db", "db.log"),
    }
    assert profiles["api"].replicas == ("127.0.0.1:81", "127.0.0.1:82")


def test_replica_of_log_is_kept_as_stream(write_incident):
    incident_data = read_incident(write_incident(API, {"api-1.log": INFO_LINE, "api-2.log": INFO_LINE}))
    logs = resolve_tables(incident_data)[DataKind.LOGS]
    assert logs.select("component", "stream").rows() == [("api", "api-1"), ("api", "api-2")]


@pytest.mark.parametrize(
    ("series", "names", "expected"),
    [
        ([], ["mailer-1", "mailer-2"], {"mailer"}),
        ([], ["node-1", "node-2"], {"node-1", "node-2"}),
        (API, ["billing-api-1"], {"api", "billing-api-1"}),
        (API, ["api-v2"], {"api", "api-v2"}),
        (API + REDIS, ["shop-api-1", "shop-cache-1"], {"api", "cache"}),
    ],
)
def test_numbered_logs_merge_only_if_they_are_replicas(diagnose, series, names, expected):
    assert get_profiles(diagnose(series, {f"{name}.log": INFO_LINE for name in names})).keys() == expected


def test_explicit_component_column_is_kept(diagnose):
    rows = "".join(f"2025-03-14T10:01:00Z,mailer-{number},ready\n" for number in (1, 2))
    assert get_profiles(diagnose([], {"logs.csv": f"time,component,message\n{rows}"})).keys() == {
        "mailer-1",
        "mailer-2",
    }


def test_log_of_product_with_two_servers_is_reported_as_ambiguous(diagnose):
    queue = build_target({"job": "queue", "instance": "127.0.0.1:9122"}, "redis_up")
    diagnostics = diagnose(REDIS + queue, {"redis.log": INFO_LINE})
    assert "The log redis may belong to any of cache, queue" in diagnostics.unresolved


def test_exporter_owns_its_scrape_health_and_service_keeps_its_own(write_incident):
    directory = write_incident(API + REDIS)
    assert list_series(directory, "exporter_up") == {("cache-exporter", "127.0.0.1:9121")}
    assert list_series(directory, "redis_up") == {("cache", None)}
    assert {component for component, _ in list_series(directory, "process_")} <= {"api", "cache-exporter"}
    assert list_series(directory, "up") == {("api", "127.0.0.1:81"), ("api", "127.0.0.1:82")}


def test_application_called_exporter_keeps_its_name(diagnose):
    series = build_application({"job": "invoice-exporter", "instance": "10.0.0.1:80"}, "database_up")
    assert get_profiles(diagnose(series)).keys() == {"invoice-exporter"}


def test_exporter_of_unknown_product_is_reported(diagnose):
    diagnostics = diagnose(build_target({"job": "quill-exporter", "instance": "10.0.0.1:9000"}, "quill_up"))
    assert get_profiles(diagnostics).keys() == {"quill"}
    assert "quill runs a product that is not in the catalog" in diagnostics.unresolved[0]


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (build_probe("http://127.0.0.1:81/health"), "api"),
        (build_probe("http://api.internal/health"), "api"),
        (POSTGRES + build_probe("127.0.0.1:5432"), "postgres"),
        (NGINX + build_probe("https://127.0.0.1/", ("probe_ssl_last_chain_info", {"subject": "CN=api.lan"})), "nginx"),
        (build_probe("https://api.example.com/"), "api.example.com"),
        (build_probe("http://10.9.9.9:8000/"), "10.9.9.9:8000"),
    ],
)
def test_probe_describes_its_target(write_incident, series, expected):
    assert list_series(write_incident(API + series), "probe_success") == {(expected, None)}


def test_probe_of_unknown_address_is_reported(diagnose):
    diagnostics = diagnose(API + build_probe("http://10.9.9.9:8000/"))
    assert get_profiles(diagnostics)["10.9.9.9:8000"].role == "endpoint"
    assert diagnostics.unresolved == ("No component is known to own the probed address 10.9.9.9:8000",)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("dial tcp cache:6379: i/o timeout", {("api", "cache"): "observed"}),
        ("connect ECONNREFUSED 127.0.0.1:5432", {("api", "postgres"): "inferred"}),
        ("redis.exceptions.ResponseError: READONLY You can't write", {("api", "cache"): "inferred"}),
        ("org.springframework.jdbc.CannotGetJdbcConnectionException", {("api", "postgres"): "inferred"}),
        ("502 Bad Gateway for url: http://127.0.0.1:8443/refunds/17", {("api", "nginx"): "inferred"}),
        ('psycopg2.OperationalError: could not translate host name "ledger"', {}),
        ("connection reset by peer 127.0.0.1:51234", {}),
        ("KeyError: 'sku'\n  File \"/app/redis/client.py\", line 3", {}),
    ],
)
def test_error_in_log_shows_callee(diagnose, error, expected):
    access_line = '127.0.0.1 - - [14/Mar/2025:10:01:00 +0000] "POST /refunds/4 HTTP/1.1" 200 2 "-" "curl"\n'
    files = {"api.log": format_error(error), "nginx/access.log": access_line}
    assert get_calls(diagnose(API + POSTGRES + REDIS + NGINX, files)) == expected


def test_upstream_in_proxy_log_is_observed_call(diagnose):
    line = (
        '2025/03/14 10:01:00 [error] 7#7: *1 connect() failed, upstream: "http://127.0.0.1:82/x", host: "10.0.0.9:80"\n'
    )
    diagnostics = diagnose(API + NGINX, {"nginx/error.log": line})
    assert get_calls(diagnostics) == {("nginx", "api"): "observed"}
    assert get_profiles(diagnostics)["nginx"].addresses == ("10.0.0.9:80",)


def test_backend_in_access_log_is_observed_call(diagnose):
    lines = (
        f"Mar 14 10:01:{second:02} lb haproxy[7]: 10.0.0.9:5831 [14/Mar/2025:10:01:{second:02}.132] web be_api/s1 "
        '0/0/0/1/1 200 134 - - ---- 2/1/0/0/0 0/0 "GET /x HTTP/1.1"\n'
        for second in range(60)
    )
    files = {
        "edge.log": "".join(lines),
        "api.log": INFO_LINE,
        "incident.json": '{"started_at": "2025-03-14T10:01:40Z"}',
    }
    diagnostics = diagnose([], files)
    assert get_calls(diagnostics) == {("edge", "api"): "observed"}
    assert get_profiles(diagnostics)["edge"].product == "haproxy"


def test_declared_topology_is_resolved_and_replaces_assumptions(diagnose):
    assert (
        "No data shows the assumed calls api → cache, api → postgres" in diagnose(API + POSTGRES + REDIS).unresolved[0]
    )
    diagnostics = diagnose(API + POSTGRES + REDIS, {"topology.csv": "caller,callee\napi,postgresql\n"})
    assert [tuple(dict(call).values()) for call in diagnostics.system.calls] == [
        ("api", "postgres", "declared", "topology.csv")
    ]
    assert diagnostics.unresolved == ()


def test_systemd_unit_sets_platform_only_of_its_component(diagnose):
    unit = ("node_systemd_unit_state", {"name": "postgresql@15-main.service", "state": "active"})
    host = build_target({"job": "node", "instance": "db01:9100"}, "node_boot_time_seconds", unit)
    profiles = get_profiles(diagnose(API + POSTGRES + host))
    assert (profiles["postgres"].platform, profiles["postgres"].unit) == ("systemd", "postgresql@15-main.service")
    assert (profiles["api"].platform, profiles["db01"].role) == ("unknown", "host")


def test_password_in_label_is_not_in_model(diagnose):
    series = build_target({"job": "redis", "instance": "redis://app:Tr0ub4dor@cache:6379"}, "redis_up")
    assert "Tr0ub4dor" not in diagnose(series).model_dump_json()


def test_names_and_addresses_accept_any_text():
    generator = random.Random(0)
    for _ in range(2000):
        text = "".join(generator.choices(["a", "1", "-", "_", ".", ":", "/", "@", "|", "[", "é", "http://"], k=6))
        assert all(list_name_variants(text))
        address = parse_address(text)
        assert address is None or parse_address(str(address)) == address._replace(port=address.port or None)
    assert parse_address("https://user:secret@LOCALHOST/x?y") == Address("127.0.0.1", 443)


def test_result_shows_model(write_incident, tmp_path):
    result = run_investigation(write_incident(STACKS["static"].series), tmp_path / "data")
    STACKS["static"].assert_model(result.system)


async def test_doctor_prints_components_calls_and_ignored_metrics(write_incident, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEOUT_DATA", str(tmp_path / "data"))
    extra_series = build_target({"job": "orders", "instance": "10.0.0.2:8080"}, "scrape_samples_scraped")[-1:]
    directory = write_incident(STACKS["static"].series + extra_series, {"mysql/error.log": INFO_LINE})
    lines = (await run_cli("doctor", str(directory))).stdout.splitlines()
    assert "  mysql (mysql): aliases mysql/error.log" in lines
    assert "  orders → mysql (inferred: hikaricp_connections_active)" in lines
    assert "  scrape_samples_scraped" in lines[lines.index("Ignored metric families:") :]


async def test_exported_incident_replays_with_same_model(write_incident, tmp_path, monkeypatch):
    monkeypatch.setenv("RULEOUT_DATA", str(tmp_path / "data"))
    directory = write_incident(API + REDIS + build_probe("http://127.0.0.1:81/"), {"api-1.log": INFO_LINE})
    result = json.loads((await run_cli("investigate", str(directory), "--format", "json")).stdout)
    await run_cli("export", result["id"], str(tmp_path / "export"))
    replay_result = json.loads((await run_cli("investigate", str(tmp_path / "export"), "--format", "json")).stdout)
    assert replay_result["system"] == result["system"]
    assert "api-1" in result["system"]["components"][0]["aliases"]
