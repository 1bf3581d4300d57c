"""Faults that have a single piece of evidence, or occur among misleading log lines."""

from itertools import pairwise

import pytest

from tests.unit.agents.analysts.kubernetes.baseline_cluster import (
    LINK_FAILURE,
    ROUTES,
    BaselineCluster,
    format_past_time,
)
from tests.unit.agents.analysts.kubernetes.scenarios import Scenarios

LOAN, MEMBER, FINE, GATEWAY = (f"lib-{app}-service" for app in ("loan", "member", "fine", "gateway"))
DB = "maindb-mysql"
READ_ONLY = "ERROR java.sql.SQLException: The MySQL server is running with the --read-only option"
NO_COLLECTOR = "ERROR Failed to export spans: java.net.UnknownHostException: collector"
ENVOY = """
static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
          route_config:
            virtual_hosts:
            - routes:
              - {match: {prefix: /loans}, route: {cluster: a}}
  clusters:
  - name: a
    load_assignment:
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: lib-loan-service, port_value: PORT}}}
"""
SCENARIOS = Scenarios()
expect_cause = SCENARIOS.expect_cause


def add_envoy(cluster, text):
    cluster.add_workload("front", 10000, image="envoyproxy/envoy:v1.30")
    cluster.add_object("ConfigMap", "front", data={"envoy.yaml": text})
    cluster.update_pod_spec("front", volumes=[{"name": "c", "configMap": {"name": "front"}}])


def add_recurring_log(cluster, name, text):
    for age in range(30, 1500, 100):
        cluster.add_log(name, text, age)


def release_new_image(cluster):
    cluster.add_revision(LOAN, {"image": "registry.example/loan:0.9"})


@expect_cause(DB, "scaled_to_zero")
def scale_store_with_role_selectors_to_zero(cluster):
    cluster.objects.remove(cluster.get_pod(DB))
    cluster.objects.remove(cluster.get_object("Service", DB))
    cluster.get_object("StatefulSet", DB)["spec"]["replicas"] = 0
    cluster.set_env(LOAN, DB_HOST=f"{DB}-leader")
    cluster.add_log(LOAN, f"ERROR {LINK_FAILURE}", times=5)


@expect_cause(LOAN, "bad_credentials", "DB_PASSWORD")
def replace_secret_with_literal_password(cluster):
    cluster.set_env(LOAN, DB_PASSWORD="tr0ub4dor")
    cluster.add_revision(
        LOAN, {"env": [{"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "p"}}}]}
    )
    cluster.simulate_crash(LOAN)


@expect_cause(LOAN, "oom_kill", "-Xmx32m")
def reduce_heap_in_new_revision(cluster):
    cluster.set_env(LOAN, JAVA_OPTS="-Xmx32m")
    cluster.add_revision(LOAN, {"env": []})
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "ERROR java.lang.OutOfMemoryError: Java heap space")


@expect_cause(LOAN, "cpu_saturation", "20m")
def reduce_cpu_limit_in_new_revision(cluster):
    cluster.update_container(LOAN, resources={"limits": {"cpu": "20m"}})
    cluster.add_revision(LOAN, {"resources": {"limits": {"cpu": "1"}}})
    cluster.simulate_crash(LOAN, exit_code=137)


@expect_cause(LOAN, "bad_release", "image")
def simulate_new_exception_after_release(cluster):
    release_new_image(cluster)
    cluster.add_log(LOAN, "ERROR java.lang.NullPointerException: null", times=6)


@expect_cause()
def simulate_preexisting_exception_after_release(cluster):
    release_new_image(cluster)
    add_recurring_log(cluster, LOAN, "ERROR java.lang.NullPointerException: null")


@expect_cause(LOAN, "bad_release")
def simulate_failing_probe_after_release(cluster):
    release_new_image(cluster)
    cluster.update_container_status(LOAN, ready=False, state={"running": {"startedAt": format_past_time(200)}})
    cluster.add_event(
        cluster.get_pod(LOAN), "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503", count=14
    )


@expect_cause(LOAN, "bad_address", "prod2")
def simulate_unknown_database(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "ERROR java.sql.SQLSyntaxErrorException: Unknown database 'prod2'")


@expect_cause(LOAN, "permission_denied", "grant")
def simulate_missing_grant(cluster):
    cluster.add_log(LOAN, "ERROR java.sql.SQLException: INSERT command denied to user 'a'@'%' for table 't'", times=5)


@expect_cause(LOAN, "bad_address", "127.0.0.1")
def set_database_host_to_loopback(cluster):
    cluster.set_env(LOAN, DB_HOST="127.0.0.1")
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, f"ERROR {LINK_FAILURE}")


@expect_cause(LOAN, "bad_address", "maindb-mysqll")
def simulate_init_container_with_misspelled_host(cluster):
    cluster.set_waiting(LOAN, "PodInitializing")
    cluster.add_log(LOAN, "nc: bad address 'maindb-mysqll'", times=9)


@expect_cause(LOAN, "bad_address", "follower")
def configure_client_with_follower(cluster):
    del cluster.get_object("Service", f"{DB}-follower")["spec"]["selector"]["role"]
    cluster.set_env(LOAN, DB_HOST=f"{DB}-follower")
    cluster.add_log(LOAN, READ_ONLY, times=5)


@expect_cause(DB, "read_only_store")
def simulate_read_only_shared_store_with_separate_registry_store(cluster):
    cluster.objects = [resource for resource in cluster.objects if resource["metadata"]["name"] != "discovery"]
    cluster.set_env(MEMBER, DB_HOST=f"{DB}-leader")
    cluster.set_env("nacos", DB_HOST="nacosdb-mysql-leader")
    cluster.add_log(LOAN, READ_ONLY, times=5)


@expect_cause(DB, "lock_contention")
def simulate_lock_timeouts_in_several_clients(cluster):
    for name in (LOAN, FINE):
        cluster.add_log(
            name, "ERROR com.mysql.cj.jdbc.MySQLTransactionRollbackException: Lock wait timeout exceeded", times=5
        )


@expect_cause(DB, "connection_exhaustion", "1040")
def simulate_connection_limit_in_probe_only(cluster):
    cluster.update_container_status(DB, ready=False)
    cluster.add_event(
        cluster.get_pod(DB), "Unhealthy", "Readiness probe failed: ERROR 1040 (HY000): Too many connections"
    )


@expect_cause(DB, "connection_exhaustion", "max-connections 2")
def limit_store_to_two_connections(cluster):
    cluster.update_container(DB, args=["--max-connections=2"])


@expect_cause(DB, "read_only_store", "--read-only")
def start_only_replica_read_only(cluster):
    cluster.update_container(DB, args=["--read-only=ON"])


@expect_cause()
def configure_store_with_normal_settings(cluster):
    cluster.update_container(DB, args=["--read-only=OFF", "--max-connections=200"])


@expect_cause(LOAN, "bad_route", "8080")
def add_envoy_with_wrong_port(cluster):
    add_envoy(cluster, ENVOY.replace("PORT", "8080"))


@expect_cause()
def add_envoy_with_correct_port(cluster):
    add_envoy(cluster, ENVOY.replace("PORT", "12000"))


@expect_cause()
def add_envoy_with_unrendered_template(cluster):
    add_envoy(cluster, ENVOY.replace("PORT", "{{ .Port }"))


@expect_cause(LOAN, "bad_route")
def override_correct_route_with_variable(cluster):
    route = "SPRING_CLOUD_GATEWAY_ROUTES_0"
    cluster.set_env(GATEWAY, **{f"{route}_URI": f"lb://{FINE}", f"{route}_PREDICATES_0": "Path=/api/v1/loanservice/**"})


@expect_cause(LOAN, "dns_failure", "dnsPolicy")
def configure_external_resolver_without_error_logs(cluster):
    cluster.set_env(LOAN, DB_HOST=f"{DB}-leader")
    cluster.update_pod_spec(LOAN, dnsPolicy="None", dnsConfig={"nameservers": ["192.0.2.1"]})
    cluster.add_revision(LOAN, {})
    add_recurring_log(cluster, FINE, "ERROR java.net.UnknownHostException: rates.example.org")


@expect_cause("kube-system", "dns_failure")
def simulate_dns_failure_in_all_chained_clients(cluster):
    names = [f"lib-{app}-service" for app in ("loan", "member", "title", "fine", "branch")]
    for name, callee in pairwise(names):
        cluster.set_env(name, DB_HOST=DB, NEXT_URL=f"http://{callee}")
        cluster.add_log(name, f"ERROR java.net.UnknownHostException: {DB}", times=5)


@expect_cause("lib", "traffic_blocked", "every pod")
def add_deny_all_policy(cluster):
    cluster.add_object("NetworkPolicy", "np", age=200, spec={"podSelector": {}, "policyTypes": ["Ingress"]})


@expect_cause(LOAN, "traffic_blocked")
def add_policy_that_blocks_workload_with_unknown_callers(cluster):
    cluster.update_pod_spec(GATEWAY, volumes=[])
    cluster.add_object("NetworkPolicy", "np", age=200, spec={"podSelector": {"matchLabels": {"app": LOAN}}})


@expect_cause()
def log_user_login_and_trace_export_errors(cluster):
    cluster.add_log(MEMBER, "WARN Login failed: Incorrect username or password", times=9)
    cluster.add_log(FINE, NO_COLLECTOR, times=9)
    add_recurring_log(cluster, LOAN, "ERROR record not found")


@expect_cause(LOAN, "crash_loop")
def simulate_crash_with_unrelated_errors(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "WARN Login failed: Incorrect username or password", times=3)
    cluster.add_log(LOAN, NO_COLLECTOR, times=3)


@expect_cause(LOAN, "port_conflict", "Address in use")
def simulate_port_conflict_on_alpine(cluster):
    cluster.add_sidecar(LOAN)
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "java.net.BindException: Address in use")


@expect_cause(LOAN, "dns_failure", "maindb-mysql-leader")
def simulate_dns_failure_on_alpine(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "php_network_getaddresses: getaddrinfo for maindb-mysql-leader failed: Name does not resolve")


@expect_cause(LOAN, "dns_failure", "cannot resolve a name")
def simulate_dns_failure_without_host_name(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "error: failed to lookup address information: Try again")


PROXIES = {
    "Apache": 'ProxyPass "/api/v1/{0}service" "http://lib-{1}-service:{2}/"\n',
    "Caddy": "reverse_proxy /api/v1/{0}service/* lib-{1}-service:{2}\n",
    "Caddy with blocks": "handle /api/v1/{0}service/* {{\n  reverse_proxy lib-{1}-service:{2}\n}}\n",
}


@pytest.mark.parametrize("route", PROXIES.values(), ids=PROXIES)
async def test_proxy_route_to_wrong_service_is_detected(diagnose, route):
    cluster = BaselineCluster()
    config_map, other_route = cluster.get_object("ConfigMap", "edge"), route.format("fine", "fine", 12003)
    config_map["data"] = {"proxy.conf": route.format("loan", "loan", 12000) + other_route}
    assert (await diagnose(cluster)).root_cause is None
    config_map["data"] = {"proxy.conf": route.format("loan", "member", 12001) + other_route}
    root_cause = (await diagnose(cluster)).root_cause
    assert (root_cause.component, root_cause.mechanism) == (LOAN, "bad_route")


@expect_cause(LOAN, "bad_route", "lib-member-service")
def set_single_wrong_route_with_headless_service_address(cluster):
    route = ("id=r", "uri=lb://lib-member-service", "predicates[0]=Path=/api/v1/loanservice/**")
    cluster.get_object("ConfigMap", "edge")["data"] = {
        "a.properties": "".join(f"gateway.routes[0].{setting}\n" for setting in route)
    }


@expect_cause(LOAN, "bad_address", "is in namespace lib")
def set_database_host_in_wrong_namespace(cluster):
    cluster.set_env(LOAN, DB_HOST="maindb-mysql-leader.default.svc.cluster.local")
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "java.net.UnknownHostException: maindb-mysql-leader.default.svc.cluster.local")


@expect_cause(LOAN, "crash_loop")
def set_database_host_in_possibly_valid_namespace(cluster):
    cluster.set_env(LOAN, DB_HOST="maindb-mysql-leader.shared.svc.cluster.local")
    cluster.simulate_crash(LOAN)


test_verdict_reports_expected_root_cause = SCENARIOS.build_test()


async def test_swapped_routes_make_both_services_suspects(diagnose):
    cluster = BaselineCluster()
    swapped_routes = ROUTES.replace(LOAN, "@").replace(FINE, LOAN).replace("@", FINE)
    cluster.get_object("ConfigMap", "edge")["data"]["application.yml"] = swapped_routes
    suspects = (await diagnose(cluster)).suspects[:2]
    assert {(suspect.component, suspect.mechanism) for suspect in suspects} == {
        (LOAN, "bad_route"),
        (FINE, "bad_route"),
    }
