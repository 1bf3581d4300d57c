"""Scenarios for each Kubernetes fault, and similar healthy states that must not be reported."""

from tests.unit.agents.analysts.kubernetes.baseline_cluster import (
    LINK_FAILURE,
    ROUTES,
    BaselineCluster,
    format_past_time,
)
from tests.unit.agents.analysts.kubernetes.scenarios import Scenarios

LOAN, MEMBER, FINE, GATEWAY = (f"lib-{app}-service" for app in ("loan", "member", "fine", "gateway"))
DB = "maindb-mysql"
SCENARIOS = Scenarios()
expect_cause = SCENARIOS.expect_cause


def log_unavailable_service(cluster, name):
    cluster.add_log(
        GATEWAY, f"WARN [loop-1] RoundRobinLoadBalancer : No servers available for service: {name}", times=20
    )
    cluster.add_log(FINE, f"ERROR [exec-2] java.lang.IllegalStateException: No instances available for {name}", times=9)


def log_sql_error(cluster, names, text, age=25):
    for name in names:
        cluster.add_log(name, f"ERROR [exec-3] o.h.engine.jdbc.spi.SqlExceptionHelper : {text}", age, times=8)
    cluster.add_log(GATEWAY, "ERROR [loop-2] 500 Server Error for HTTP POST /api/v1/loanservice/loans", age, times=12)


def add_network_policy(cluster, name, age=200, **spec):
    cluster.add_object("NetworkPolicy", "np", age=age, spec={"podSelector": {"matchLabels": {"app": name}}, **spec})


@expect_cause()
def keep_baseline_noise_only(cluster):
    pass


@expect_cause(LOAN, "missing_reference", 'secret "lib-loan-mysql" not found')
def simulate_missing_secret(cluster):
    cluster.set_waiting(LOAN, "CreateContainerConfigError", "Failed", 'Error: secret "lib-loan-mysql" not found')
    log_unavailable_service(cluster, LOAN)


@expect_cause(GATEWAY, "missing_reference", 'configmap "edge"')
def simulate_missing_mounted_config_map(cluster):
    cluster.set_waiting(
        GATEWAY,
        "ContainerCreating",
        "FailedMount",
        'MountVolume.SetUp failed for volume "c" : configmap "edge" not found',
    )


@expect_cause()
def simulate_secret_created_after_pod(cluster):
    cluster.add_event(cluster.get_pod(LOAN), "Failed", 'Error: secret "lib-loan-mysql" not found', age=200)


@expect_cause(LOAN, "missing_reference", "no Secret")
def simulate_default_host_fallback_without_secret(cluster):
    cluster.update_container(LOAN, envFrom=[{"configMapRef": {"name": "discovery"}}])
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, LINK_FAILURE)
    cluster.add_log(LOAN, "Caused by: java.net.UnknownHostException: lib-loan-mysql")


@expect_cause(LOAN, "missing_reference", "Secret lib-loan-mysql")
def remove_secret_in_new_revision(cluster):
    cluster.update_container(LOAN, envFrom=[])
    cluster.add_revision(LOAN, {"envFrom": [{"secretRef": {"name": "lib-loan-mysql"}}]})
    cluster.simulate_crash(LOAN)


@expect_cause(LOAN, "missing_reference", "runner")
def simulate_missing_service_account(cluster):
    cluster.update_pod_spec(LOAN, serviceAccountName="runner")
    cluster.drop_pod(LOAN)
    cluster.add_event(
        cluster.get_object("ReplicaSet", f"{LOAN}-7d9"),
        "FailedCreate",
        'pods "x" is forbidden: serviceaccount "runner" not found',
    )


@expect_cause(LOAN, "scaled_to_zero", "spec.replicas 0")
def scale_to_zero_with_caller_errors(cluster):
    cluster.scale_to_zero(LOAN)
    log_unavailable_service(cluster, LOAN)


@expect_cause(LOAN, "scaled_to_zero")
def scale_to_zero_without_caller_errors(cluster):
    cluster.scale_to_zero(LOAN)


@expect_cause()
def scale_idle_blue_green_deployment_to_zero(cluster):
    cluster.add_workload("lib-loan-blue", 12000)
    cluster.scale_to_zero("lib-loan-blue")
    cluster.objects.remove(cluster.get_object("Service", "lib-loan-blue"))
    cluster.get_object("Deployment", "lib-loan-blue")["spec"]["template"]["metadata"]["labels"] = {"app": LOAN}


@expect_cause(LOAN, "dns_failure", "dnsPolicy is None", "192.0.2.1")
def configure_custom_nameserver(cluster):
    cluster.update_pod_spec(LOAN, dnsPolicy="None", dnsConfig={"nameservers": ["192.0.2.1"]})
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "java.net.UnknownHostException: maindb-mysql-leader: Temporary failure in name resolution")
    log_unavailable_service(cluster, LOAN)


@expect_cause(LOAN, "dns_failure", "nacos-0.nacos-headless")
def simulate_dns_failure_without_dns_settings(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(
        LOAN, "ERROR [main] java.net.UnknownHostException: nacos-0.nacos-headless.lib.svc.cluster.local", times=5
    )
    log_unavailable_service(cluster, LOAN)


@expect_cause()
def configure_cluster_resolver_explicitly(cluster):
    cluster.update_pod_spec(
        LOAN, dnsPolicy="None", dnsConfig={"nameservers": ["10.96.0.10"], "searches": ["lib.svc.cluster.local"]}
    )


@expect_cause("nacos", "crash_loop")
def simulate_missing_dns_record_of_crashed_pod(cluster):
    cluster.simulate_crash("nacos")
    for name in (LOAN, MEMBER, FINE):
        cluster.simulate_crash(name)
        cluster.add_log(name, "java.net.UnknownHostException: nacos-0.nacos-headless.lib.svc.cluster.local")


@expect_cause(LOAN, "port_conflict", "app and aux", "12000")
def add_sidecar_on_same_port(cluster):
    cluster.add_sidecar(LOAN, command=["sh", "-c", "while true; do nc -l -p 12000; done"])
    cluster.simulate_crash(LOAN, restarts=2, running_seconds=30, ready=True)
    log_unavailable_service(cluster, LOAN)


@expect_cause(LOAN, "port_conflict", "already in use")
def simulate_port_conflict_in_log_only(cluster):
    cluster.add_sidecar(LOAN)
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "Web server failed to start. Port 12000 was already in use.")


@expect_cause()
def add_sidecar_that_calls_app_port(cluster):
    cluster.add_sidecar(
        LOAN, args=["--upstream=http://127.0.0.1:12000"], ports=[{"containerPort": 12000, "protocol": "UDP"}]
    )


@expect_cause(LOAN, "bad_credentials", "Access denied")
def simulate_login_failure_logged_by_client_and_server(cluster):
    line = f"Access denied for user 'lib'@'{cluster.get_pod(LOAN)['status']['podIP']}' (using password: YES)"
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, f"java.sql.SQLException: {line}")
    cluster.add_log(DB, f"[Note] {line}", times=30)
    log_unavailable_service(cluster, LOAN)


@expect_cause(LOAN, "bad_credentials", "DB_PASSWORD differs")
def simulate_password_mismatch_without_log(cluster):
    for name, password in ((LOAN, "hunter2-old"), (MEMBER, "correct-horse"), (FINE, "correct-horse")):
        cluster.set_env(name, DB_PASSWORD=password)
    cluster.simulate_crash(LOAN, running_seconds=10)


@expect_cause()
def set_different_valid_passwords(cluster):
    for name, password in ((LOAN, "hunter2-old"), (MEMBER, "correct-horse"), (FINE, "correct-horse")):
        cluster.set_env(name, DB_PASSWORD=password)


@expect_cause(LOAN, "bad_address", "LOAN_MYSQL_PORT is 3307", "3306")
def override_database_port(cluster):
    cluster.set_env(LOAN, LOAN_MYSQL_PORT="3307")
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, LINK_FAILURE)
    log_unavailable_service(cluster, LOAN)


@expect_cause(LOAN, "bad_address", "alone cannot connect to MySQL")
def simulate_wrong_database_address_in_secret(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, LINK_FAILURE)
    cluster.add_log(LOAN, "Caused by: java.net.ConnectException: Connection refused (Connection refused)")


@expect_cause(LOAN, "bad_address", "maindb-mysql-leadr", "maindb-mysql-leader")
def set_misspelled_database_host(cluster):
    cluster.set_env(LOAN, SPRING_DATASOURCE_URL="jdbc:mysql://maindb-mysql-leadr:3306/lib")
    cluster.simulate_crash(LOAN)


@expect_cause(DB, "oom_kill", "512Mi")
def simulate_database_oom_kill_with_client_crashes(cluster):
    cluster.simulate_crash(DB, exit_code=137, reason="OOMKilled")
    for name in (LOAN, MEMBER, FINE):
        cluster.simulate_crash(name)
        cluster.add_log(name, LINK_FAILURE)


@expect_cause(DB, "read_only_store", LOAN)
def simulate_rejected_writes(cluster):
    log_sql_error(
        cluster,
        (LOAN, MEMBER),
        "The MySQL server is running with the --read-only option so it cannot execute this statement",
    )


@expect_cause()
def simulate_rejected_writes_in_past_failover(cluster):
    log_sql_error(
        cluster,
        (LOAN, MEMBER),
        "The MySQL server is running with the --read-only option so it cannot execute this statement",
        700,
    )


@expect_cause(DB, "connection_exhaustion")
def simulate_connection_limit_with_client_crash(cluster):
    cluster.simulate_crash(LOAN)
    log_sql_error(
        cluster,
        (LOAN, MEMBER),
        'Data source rejected establishment of connection,  message from server: "Too many connections"',
    )
    log_unavailable_service(cluster, LOAN)


@expect_cause("nacosdb-mysql", "connection_exhaustion")
def simulate_connection_limit_for_registry_only(cluster):
    cluster.add_log("nacos", "ERROR java.sql.SQLNonTransientConnectionException: Too many connections", times=9)


@expect_cause(DB, "disk_pressure")
def simulate_full_table(cluster):
    log_sql_error(cluster, (LOAN, MEMBER, FINE), "The table 'loans' is full")


@expect_cause(LOAN, "bad_route", "lib-lone-service")
def route_gateway_to_unknown_service(cluster):
    cluster.get_object("ConfigMap", "edge")["data"]["application.yml"] = ROUTES.replace(
        f"lb://{LOAN}", "lb://lib-lone-service"
    )
    cluster.add_log(GATEWAY, "WARN No servers available for service: lib-lone-service", times=20)


@expect_cause(LOAN, "bad_route", MEMBER, "/api/v1/loanservice")
def route_gateway_to_wrong_service(cluster):
    cluster.get_object("ConfigMap", "edge")["data"]["application.yml"] = ROUTES.replace(
        f"lb://{LOAN}", f"lb://{MEMBER}"
    )


@expect_cause(LOAN, "bad_route", "LOAN_SERVICE_HOST")
def override_gateway_route_with_variable(cluster):
    cluster.get_object("ConfigMap", "edge")["data"] = {}
    cluster.set_env(GATEWAY, LOAN_SERVICE_HOST="nowhere")


@expect_cause(LOAN, "bad_route", "offers port 12000")
def add_ingress_with_wrong_port(cluster):
    path = {"path": "/loans", "backend": {"service": {"name": LOAN, "port": {"number": 80}}}}
    cluster.add_object("Ingress", "front", spec={"rules": [{"http": {"paths": [path]}}]})


@expect_cause()
def add_ingress_to_gateway(cluster):
    paths = [
        {"path": path, "backend": {"service": {"name": GATEWAY, "port": {"number": 18888}}}} for path in ("/", "/loans")
    ]
    cluster.add_object("Ingress", "front", spec={"rules": [{"http": {"paths": paths}}]})


@expect_cause(LOAN, "traffic_blocked", "np", FINE)
def add_policy_that_allows_only_gateway(cluster):
    add_network_policy(cluster, LOAN, ingress=[{"from": [{"podSelector": {"matchLabels": {"app": GATEWAY}}}]}])
    cluster.add_log(FINE, f'ERROR I/O error on GET request for "http://{LOAN}:12000/api": connect timed out', times=9)


@expect_cause()
def add_policy_that_allows_all_callers(cluster):
    add_network_policy(cluster, LOAN, ingress=[{"from": [{"podSelector": {}}], "ports": [{"port": 12000}]}])


@expect_cause(LOAN, "traffic_blocked")
def add_policy_that_blocks_dns(cluster):
    add_network_policy(
        cluster,
        LOAN,
        policyTypes=["Egress"],
        egress=[{"to": [{"podSelector": {}}], "ports": [{"port": 8848}, {"port": 3306}]}],
    )
    cluster.add_log(
        LOAN, "ERROR java.net.UnknownHostException: maindb-mysql-leader: Temporary failure in name resolution", times=9
    )


@expect_cause(LOAN, "bad_release", "1.0", "2.0")
def simulate_crashing_new_image(cluster):
    cluster.update_container(LOAN, image="registry.example/loan:2.0")
    cluster.add_revision(LOAN, {"image": "registry.example/loan:1.0"})
    cluster.simulate_crash(LOAN)


@expect_cause()
def simulate_starting_new_image(cluster):
    cluster.update_container(LOAN, image="registry.example/loan:2.0")
    cluster.add_revision(LOAN, {"image": "registry.example/loan:1.0"})
    cluster.get_pod(LOAN)["metadata"]["creationTimestamp"] = format_past_time(80)
    cluster.update_container_status(LOAN, ready=False, state={"running": {"startedAt": format_past_time(75)}})
    cluster.add_event(
        cluster.get_pod(LOAN),
        "Unhealthy",
        "Readiness probe failed: dial tcp 10.1.0.9:12000: connect: connection refused",
    )


@expect_cause(LOAN, "crash_loop", "code 1")
def simulate_crash_loop(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "ERROR Application run failed java.lang.NullPointerException: null")
    log_unavailable_service(cluster, LOAN)


@expect_cause()
def simulate_client_crash_during_database_startup(cluster):
    cluster.update_container_status(DB, state={"running": {"startedAt": format_past_time(40)}})
    cluster.simulate_crash(LOAN, restarts=2, ended_seconds_ago=30, running_seconds=10, ready=True)
    cluster.add_log(LOAN, LINK_FAILURE, age=31)
    cluster.add_log(LOAN, "INFO Started LoanApplication in 8.0 seconds", age=2)


@expect_cause()
def simulate_past_oom_kill(cluster):
    cluster.simulate_crash(
        LOAN, restarts=1, ended_seconds_ago=80000, running_seconds=79990, ready=True, exit_code=137, reason="OOMKilled"
    )


@expect_cause(LOAN, "bad_probe", "liveness probe uses port 12001; the container listens on 12000")
def configure_probe_with_wrong_port(cluster):
    cluster.update_container(LOAN, livenessProbe={"tcpSocket": {"port": 12001}})
    cluster.simulate_crash(LOAN, exit_code=143)
    cluster.add_event(
        cluster.get_pod(LOAN),
        "Unhealthy",
        "Liveness probe failed: dial tcp 10.1.0.9:12001: connect: connection refused",
    )


@expect_cause(LOAN, "bad_probe", "35 s")
def configure_probe_with_short_delay(cluster):
    cluster.update_container(LOAN, livenessProbe={"tcpSocket": {"port": 12000}, "initialDelaySeconds": 5})
    cluster.simulate_crash(LOAN, exit_code=143)
    cluster.add_event(
        cluster.get_pod(LOAN),
        "Unhealthy",
        "Liveness probe failed: dial tcp 10.1.0.9:12000: connect: connection refused",
    )


@expect_cause()
def configure_passing_probe_on_undeclared_port(cluster):
    cluster.update_container(LOAN, livenessProbe={"httpGet": {"port": 8081, "path": "/actuator/health"}})


@expect_cause(LOAN, "service_mismatch", "app=loan")
def set_selector_without_matching_pods(cluster):
    cluster.get_object("Service", LOAN)["spec"]["selector"] = {"app": "loan"}


@expect_cause(DB, "service_mismatch", "role=leader")
def remove_database_leader_label(cluster):
    cluster.get_pod(DB)["metadata"]["labels"]["role"] = "follower"
    for name in (LOAN, MEMBER):
        cluster.add_log(name, LINK_FAILURE, times=5)


@expect_cause(LOAN, "bad_image", "no such image")
def simulate_unknown_image_tag(cluster):
    message = f'Failed to pull image "registry.example/{LOAN}:1.0": rpc error: code = NotFound desc = not found'
    cluster.set_waiting(LOAN, "ImagePullBackOff", "Failed", message)


@expect_cause(LOAN, "image_pull_denied", "no imagePullSecrets")
def simulate_unauthorized_image_pull(cluster):
    cluster.set_waiting(
        LOAN, "ErrImagePull", "Failed", f'Failed to pull image "registry.example/{LOAN}:1.0": 401 Unauthorized'
    )


@expect_cause(LOAN, "unschedulable", "disk=ssd")
def set_unmatched_node_selector(cluster):
    cluster.update_pod_spec(LOAN, nodeSelector={"disk": "ssd"})
    cluster.set_pending(LOAN, "2 node(s) didn't match Pod's node affinity/selector")


@expect_cause("n2", "node_down", "Ready=Unknown")
def assign_pod_to_failed_node(cluster):
    cluster.get_object("Node", "n2")["status"]["conditions"][0].update(
        status="Unknown", lastTransitionTime=format_past_time(100)
    )
    cluster.update_pod_spec(LOAN, nodeSelector={"kubernetes.io/hostname": "n2"})
    cluster.set_pending(LOAN, "1 node(s) had untolerated taint {node.kubernetes.io/unreachable: }")


@expect_cause()
def add_empty_node_that_failed_last_week(cluster):
    cluster.add_object(
        "Node",
        "n3",
        status={"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": format_past_time(600000)}]},
    )


@expect_cause("cp1", "control_plane_down", "scheduler")
def simulate_scheduler_outage(cluster):
    cluster.set_pending(LOAN)


@expect_cause()
def simulate_newly_created_pending_pod(cluster):
    cluster.set_pending(LOAN)
    cluster.get_pod(LOAN)["metadata"]["creationTimestamp"] = format_past_time(1)


@expect_cause(DB, "volume_unbound", "holds 1Gi where 20Gi")
def add_claim_larger_than_any_volume(cluster):
    cluster.add_object("PersistentVolume", "pv", spec={"capacity": {"storage": "1Gi"}})
    cluster.add_object(
        "PersistentVolumeClaim",
        "data",
        spec={"resources": {"requests": {"storage": "20Gi"}}},
        status={"phase": "Pending"},
    )
    cluster.update_pod_spec(DB, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    cluster.set_pending(DB, "pod has unbound immediate PersistentVolumeClaims")
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, LINK_FAILURE)


@expect_cause()
def add_unused_pending_claim(cluster):
    cluster.add_object("PersistentVolumeClaim", "spare", spec={}, status={"phase": "Pending"})


@expect_cause("lib", "quota_exceeded", "pods=1")
def simulate_pod_rejected_by_quota(cluster):
    cluster.drop_pod(LOAN)
    cluster.add_event(
        cluster.get_object("ReplicaSet", f"{LOAN}-7d9"),
        "FailedCreate",
        'pods "x" is forbidden: exceeded quota: q, requested: pods=1',
    )
    log_unavailable_service(cluster, LOAN)


@expect_cause()
def add_fully_used_quota(cluster):
    cluster.add_object(
        "ResourceQuota", "q", status={"hard": {"services": "15", "pods": "9"}, "used": {"services": "15", "pods": "9"}}
    )


@expect_cause(LOAN, "permission_denied", "/data")
def simulate_root_owned_volume(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, "ERROR java.io.FileNotFoundException: /data/index (Permission denied)")


@expect_cause(MEMBER, "bad_certificate")
def simulate_expired_server_certificate(cluster):
    cluster.add_log(
        FINE, f'ERROR Get "https://{MEMBER}:12001/": x509: certificate has expired or is not yet valid', times=9
    )


@expect_cause(DB, "read_only_store")
def simulate_rejected_write_with_long_trace_and_unrelated_registry_error(cluster):
    cluster.add_log("nacos", "ERROR Too many connections", age=900)
    log_sql_error(
        cluster, (LOAN,), "The MySQL server is running with the --read-only option so it cannot execute", age=200
    )
    cluster.lines = [line for line in cluster.lines if line[1] != LOAN or line[0] < -100]
    cluster.lines += [(-199, LOAN, f"\tat org.hibernate.Frame.call(Frame.java:{n})") for n in range(300)]


@expect_cause(LOAN, "bad_credentials")
def simulate_login_failure_propagated_to_callers(cluster):
    line = f"Access denied for user 'lib'@'{cluster.get_pod(LOAN)['status']['podIP']}' (using password: YES)"
    for name in (LOAN, MEMBER, FINE, GATEWAY):
        cluster.add_log(name, f"ERROR request failed: {line}", times=4)


@expect_cause(LOAN, "dns_failure", "hostAliases", "192.0.2.9")
def override_service_with_host_alias(cluster):
    cluster.update_pod_spec(LOAN, hostAliases=[{"ip": "192.0.2.9", "hostnames": ["maindb-mysql-leader"]}])
    cluster.simulate_crash(LOAN)
    cluster.add_log(LOAN, LINK_FAILURE)


@expect_cause(LOAN, "dns_failure")
def simulate_grpc_dns_failure(cluster):
    cluster.simulate_crash(LOAN)
    cluster.add_log(
        LOAN, "WARN Failed to resolve name. description=Unable to resolve host nacos-0.nacos-headless.lib.svc"
    )
    cluster.add_log(LOAN, "ERROR java.net.UnknownHostException: zipkin")


@expect_cause(LOAN, "bad_route", MEMBER)
def route_virtual_service_to_wrong_service(cluster):
    cluster.add_object(
        "VirtualService", "vs", spec={"hosts": [LOAN], "http": [{"route": [{"destination": {"host": MEMBER}}]}]}
    )


@expect_cause()
def route_virtual_service_to_canary(cluster):
    cluster.add_workload(f"{LOAN}-canary", 12000)
    route = [{"destination": {"host": f"{LOAN}-canary"}}]
    cluster.add_object("VirtualService", "vs", spec={"hosts": [LOAN], "http": [{"route": route}]})


@expect_cause(LOAN, "bad_route")
def override_route_with_inline_json(cluster):
    cluster.get_object("ConfigMap", "edge")["data"] = {}
    route = '{"id":"r","uri":"http://gone:80","predicates":["Path=/api/v1/loanservice/**"]}'
    cluster.set_env(GATEWAY, SPRING_APPLICATION_JSON='{"spring":{"cloud":{"gateway":{"routes":[' + route + "]}}}}")


@expect_cause(LOAN, "bad_route", "proxy_pass")
def configure_nginx_with_wrong_port(cluster):
    cluster.add_workload("lib-ui", 8080, image="nginx:1.27")
    text = f"server {{\n  listen 8080;\n  location /loans/ {{\n    proxy_pass http://{LOAN}:8080;\n  }}\n}}"
    cluster.add_object("ConfigMap", "ui", data={"nginx.conf": text})
    cluster.update_pod_spec("lib-ui", volumes=[{"name": "c", "configMap": {"name": "ui"}}])


@expect_cause(LOAN, "bad_probe", "12001")
def simulate_wrong_probe_rewritten_by_mesh(cluster):
    cluster.update_container(LOAN, readinessProbe={"httpGet": {"port": 12001}})
    cluster.get_pod(LOAN)["spec"]["containers"][0]["readinessProbe"] = {"httpGet": {"port": 15020}}
    cluster.update_container_status(LOAN, ready=False)
    cluster.add_event(
        cluster.get_pod(LOAN), "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 500"
    )


@expect_cause()
def simulate_recent_restarts_with_recovery(cluster):
    for name in (LOAN, MEMBER, FINE):
        cluster.simulate_crash(name, restarts=3, ended_seconds_ago=100, running_seconds=70, ready=True)
        cluster.add_log(name, "ERROR Too many connections", age=101)
        cluster.add_log(name, "INFO Started Application in 31.0 seconds", age=39)


@expect_cause("n2", "node_down", "time out")
def simulate_dial_timeouts_from_one_node(cluster):
    for client, server in ((LOAN, MEMBER), (GATEWAY, FINE)):
        spec = cluster.get_object("Service", server)["spec"]
        address = f"{spec['clusterIP']}:{spec['ports'][0]['port']}"
        cluster.add_log(client, f"ERROR dial tcp {address}: i/o timeout", times=9)


test_verdict_reports_expected_root_cause = SCENARIOS.build_test()


async def test_ip_allocation_warnings_on_other_node_do_not_explain_started_job(diagnose):
    cluster = BaselineCluster()
    cluster.add_workload("nightly", 1, kind="Job", node="n1")
    cluster.update_container_status(
        "nightly", ready=False, state={"terminated": {"exitCode": 1, "finishedAt": format_past_time(60)}}
    )
    cluster.get_pod("nightly")["status"]["phase"] = "Failed"
    cluster.add_workload("trainer", 2, node="n2")
    cluster.set_waiting("trainer", "ContainerCreating")
    cluster.add_event(
        cluster.get_pod("trainer"), "FailedCreatePodSandBox", "failed to assign an IP address to container", count=300
    )
    result = await diagnose(cluster, service="nightly")
    assert (result.root_cause.component, result.root_cause.mechanism) == ("nightly", "code_error")
    network_hypothesis = next(hypothesis for hypothesis in result.hypotheses if hypothesis.component == "n2")
    assert network_hypothesis.status == "ruled_out"
    assert any("started" in check.finding for check in network_hypothesis.checks if check.outcome == "refuted")


async def test_pod_logs_are_attributed_to_workload_regardless_of_object_order(diagnose):
    cluster = BaselineCluster()
    simulate_rejected_writes(cluster)
    cluster.lines = [(age, cluster.get_pod(name)["metadata"]["name"], text) for age, name, text in cluster.lines]
    first_result = await diagnose(cluster)
    cluster.objects.reverse()
    assert (await diagnose(cluster)).suspects == first_result.suspects
    assert (first_result.root_cause.component, LOAN in first_result.root_cause.detail) == (DB, True)


async def test_diagnosis_succeeds_with_only_pods_and_null_fields(diagnose):
    cluster = BaselineCluster()
    simulate_crash_loop(cluster)
    cluster.get_pod(LOAN)["metadata"]["labels"]["pod-template-hash"] = "7d9"
    cluster.update_container(LOAN, env=None, ports=None, resources=None, args=None)
    cluster.objects = [resource for resource in cluster.objects if resource["kind"] == "Pod"]
    assert (await diagnose(cluster)).root_cause.component == LOAN
