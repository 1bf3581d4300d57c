"""A healthy Spring system with a gateway, a registry, two MySQL servers and realistic benign noise."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
DAY_SECONDS = 86400
APPS = ("loan", "member", "title", "fine", "branch")
LINK_FAILURE = "com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure"
ROUTES = "spring:\n  cloud:\n    gateway:\n      routes:\n" + "".join(
    f"      - id: r{n}\n        uri: lb://lib-{app}-service\n"
    f"        predicates:\n        - Path=/api/v1/{app}service/**\n"
    for n, app in enumerate(APPS)
)


def format_past_time(seconds):
    return f"{NOW - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


class BaselineCluster:
    def __init__(self):
        self.objects, self.lines = [], []
        for name in ("cp1", "n1", "n2"):
            labels = {"kubernetes.io/hostname": name} | (
                {"node-role.kubernetes.io/control-plane": ""} if name == "cp1" else {}
            )
            conditions = [{"type": "Ready", "status": "True"}, {"type": "FabricReady", "status": "True"}]
            status = {"conditions": conditions, "allocatable": {"cpu": "8", "memory": "16Gi"}}
            self.add_object("Node", name, labels=labels, spec={"unschedulable": name == "cp1"}, status=status)
        registry = "nacos-0.nacos-headless.lib.svc.cluster.local"
        self.add_object("ConfigMap", "discovery", data={"NACOS_ADDRS": registry, "ZIPKIN_URL": "http://zipkin:9411"})
        self.add_object("ConfigMap", "edge", data={"application.yml": ROUTES})
        self.add_object("ServiceAccount", "default")
        for name in ("maindb-mysql", "nacosdb-mysql"):
            self.add_workload(name, 3306, kind="StatefulSet", image="percona/percona-server:5.7")
            self.get_pod(name)["metadata"]["labels"]["role"] = "leader"
            for role in ("leader", "follower"):
                self.add_service(f"{name}-{role}", {"app": name, "role": role}, 3306)
            self.add_log(name, "[Note] Access denied for user 'root'@'localhost' (using password: NO)")
        self.add_workload("nacos", 8848, kind="StatefulSet", image="nacos/nacos-server:2.0.1")
        self.add_service("nacos-headless", {"app": "nacos"}, 8848)["spec"]["clusterIP"] = "None"
        discovery_env = {"configMapRef": {"name": "discovery"}}
        self.add_workload("lib-gateway-service", 18888, envFrom=[discovery_env])
        self.update_pod_spec("lib-gateway-service", volumes=[{"name": "config", "configMap": {"name": "edge"}}])
        for n, app in enumerate(APPS):
            name = f"lib-{app}-service"
            self.add_workload(name, 12000 + n, envFrom=[discovery_env, {"secretRef": {"name": f"lib-{app}-mysql"}}])
            self.add_log(name, f"ERROR [main] HikariPool-1 - Exception during pool initialization. {LINK_FAILURE}", 900)
            self.add_log(name, f"INFO [main] Started {app.title()}Application in 48.2 seconds", 800)
            self.add_log(name, "INFO [exec-1] request served", 20)
        self._add_benign_noise()

    def _add_benign_noise(self):
        self.simulate_crash("lib-title-service", restarts=2, ended_seconds_ago=1000, running_seconds=990, ready=True)
        self.add_event(
            self.get_pod("lib-title-service"),
            "Unhealthy",
            "Readiness probe failed: dial tcp 10.1.0.7:12002: connect: connection refused",
            940,
            6,
        )
        self.add_event(
            self.get_object("ReplicaSet", "lib-fine-service-7d9"),
            "FailedCreate",
            'Error creating: pods "x" is forbidden: exceeded quota: old, requested: pods=1',
            1500,
        )
        self.add_event(
            {"kind": "Pod", "metadata": {"name": "lib-loan-service-5c-gone"}},
            "Failed",
            'Failed to pull image "a:b": not found',
            700,
        )
        self.add_workload("lib-legacy-service", 12999)
        self.scale_to_zero("lib-legacy-service")
        self.get_object("Service", "lib-branch-service")["spec"]["ports"].append({"name": "metrics", "port": 9404})

    def add_object(self, kind, name, age=DAY_SECONDS, labels=None, owner=None, **fields):
        metadata = {
            "name": name,
            "uid": f"{kind}-{name}",
            "creationTimestamp": format_past_time(age),
            "labels": labels or {},
        }
        if kind not in ("Node", "PersistentVolume"):
            metadata["namespace"] = "lib"
        if owner:
            metadata["ownerReferences"] = [{"kind": owner["kind"], "name": owner["metadata"]["name"]}]
        self.objects.append({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})
        return self.objects[-1]

    def add_service(self, name, selector, port):
        spec = {
            "selector": selector,
            "ports": [{"port": port, "targetPort": port}],
            "clusterIP": f"10.96.0.{len(self.objects)}",
        }
        return self.add_object("Service", name, spec=spec)

    def add_workload(self, name, port, kind="Deployment", image=None, node=None, **container_fields):
        probe = {"tcpSocket": {"port": port}, "initialDelaySeconds": 60, "periodSeconds": 10}
        container = {
            "name": "app",
            "image": image or f"registry.example/{name}:1.0",
            "ports": [{"containerPort": port}],
        }
        container |= {"readinessProbe": probe, "resources": {"limits": {"memory": "512Mi"}}, **container_fields}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
        owner = self.add_object(kind, name, spec={"replicas": 1, "template": template}, status={"replicas": 1})
        if kind == "Deployment":
            spec = {"replicas": 1, "template": deepcopy(template)}
            owner = self.add_object("ReplicaSet", f"{name}-7d9", owner=owner, spec=spec, status={"replicas": 1})
        container_status = {
            "name": "app",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": format_past_time(1100)}},
        }
        status = {"phase": "Running", "podIP": f"10.1.0.{len(self.objects)}", "containerStatuses": [container_status]}
        spec = deepcopy(template["spec"]) | {"nodeName": node or ("n1" if port % 2 else "n2")}
        pod_name = f"{name}-7d9-x1" if kind == "Deployment" else f"{name}-0"
        self.add_object("Pod", pod_name, age=1200, labels={"app": name}, owner=owner, spec=spec, status=status)
        if kind != "Job":
            self.add_service(name, {"app": name}, port)

    def get_object(self, kind, name):
        return next(
            resource for resource in self.objects if resource["kind"] == kind and resource["metadata"]["name"] == name
        )

    def get_pod(self, name):
        return next(
            resource
            for resource in self.objects
            if resource["kind"] == "Pod" and resource["metadata"]["labels"]["app"] == name
        )

    def _get_pod_specs(self, name):
        owner = next(
            resource
            for resource in self.objects
            if resource["metadata"]["name"] == name and "template" in resource.get("spec", {})
        )
        return owner["spec"]["template"]["spec"], self.get_pod(name)["spec"]

    def update_pod_spec(self, name, **fields):
        for spec in self._get_pod_specs(name):
            spec.update(deepcopy(fields))

    def update_container(self, name, **fields):
        for spec in self._get_pod_specs(name):
            spec["containers"][0].update(deepcopy(fields))

    def add_sidecar(self, name, **fields):
        for spec in self._get_pod_specs(name):
            spec["containers"].append({"name": "aux", "image": "busybox:1.36", **fields})

    def set_env(self, name, **values):
        self.update_container(name, env=[{"name": key, "value": value} for key, value in values.items()])

    def update_container_status(self, name, **fields):
        self.get_pod(name)["status"]["containerStatuses"][0].update(fields)

    def simulate_crash(
        self, name, restarts=4, ended_seconds_ago=20, running_seconds=None, ready=False, exit_code=1, reason="Error"
    ):
        last_termination = {
            "exitCode": exit_code,
            "reason": reason,
            "startedAt": format_past_time(ended_seconds_ago + 40),
            "finishedAt": format_past_time(ended_seconds_ago),
        }
        state = (
            {"running": {"startedAt": format_past_time(running_seconds)}}
            if running_seconds
            else {"waiting": {"reason": "CrashLoopBackOff"}}
        )
        self.update_container_status(
            name, ready=ready, restartCount=restarts, state=state, lastState={"terminated": last_termination}
        )
        if not ready:
            self.lines = [line for line in self.lines if line[1] != name]

    def set_waiting(self, name, reason, event=None, message=None):
        self.update_container_status(name, ready=False, state={"waiting": {"reason": reason}})
        self.get_pod(name)["status"]["phase"] = "Pending"
        if reason == "ContainerCreating":
            del self.get_pod(name)["status"]["podIP"]
        self.lines = [line for line in self.lines if line[1] != name]
        if event:
            self.add_event(self.get_pod(name), event, message)

    def set_pending(self, name, message=None):
        pod = self.get_pod(name)
        del pod["spec"]["nodeName"]
        pod["status"] = {"phase": "Pending"}
        if message:
            pod["status"]["conditions"] = [{"type": "PodScheduled", "status": "False"}]
            self.add_event(pod, "FailedScheduling", f"0/3 nodes are available: {message}.")

    def drop_pod(self, name):
        self.objects.remove(self.get_pod(name))
        self.get_object("ReplicaSet", f"{name}-7d9")["status"] = {"replicas": 0}
        self.lines = [line for line in self.lines if line[1] != name]

    def scale_to_zero(self, name):
        self.drop_pod(name)
        self.get_object("Deployment", name)["spec"]["replicas"] = self.get_object("ReplicaSet", f"{name}-7d9")["spec"][
            "replicas"
        ] = 0

    def add_revision(self, name, previous_fields):
        """Make the current pod template a new revision; `previous_fields` overrides the old one's container."""
        deployment, replica_set = self.get_object("Deployment", name), self.get_object("ReplicaSet", f"{name}-7d9")
        replica_set["spec"]["template"], replica_set["metadata"]["creationTimestamp"] = (
            deepcopy(deployment["spec"]["template"]),
            format_past_time(400),
        )
        template = deepcopy(replica_set["spec"]["template"])
        template["spec"]["containers"][0].update(previous_fields)
        self.add_object("ReplicaSet", f"{name}-6b1", owner=deployment, spec={"replicas": 0, "template": template})

    def add_event(self, resource, reason, message, age=30, count=3):
        involved_object = {"kind": resource["kind"], "name": resource["metadata"]["name"], "namespace": "lib"}
        fields = {
            "reason": reason,
            "message": message,
            "count": count,
            "lastTimestamp": format_past_time(age),
            "type": "Warning",
        }
        self.add_object("Event", f"e{len(self.objects)}", involvedObject=involved_object, **fields)

    def add_log(self, name, text, age=25, times=1):
        """Add `times` log lines whose timestamp is only in the text, in the pod's time zone, as in `kubectl logs`."""
        timestamp = NOW + timedelta(hours=8, seconds=-age)
        self.lines += [(-age, name, f"{timestamp:%Y-%m-%d %H:%M:%S}.123  {text}")] * times

    def get_log_rows(self):
        return [(None, name, text) for _, name, text in sorted(self.lines, key=lambda line: (line[1], line[0]))]
