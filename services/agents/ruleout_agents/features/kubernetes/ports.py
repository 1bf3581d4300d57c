"""Find the ports that containers, workloads and their Services listen on."""

import re

from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.objects import Json, get_field
from ruleout_agents.features.kubernetes.settings import get_command_line
from ruleout_agents.features.kubernetes.workloads import Workload

PROBE_KINDS = ("startupProbe", "livenessProbe", "readinessProbe")
_LISTEN_ARGUMENT_PATTERN = re.compile(
    r"(?i)(?:listen[\w.-]*[ =:]+(?:[\d.]*:)?|http\.server |(?<![\w.-])-{0,2}(?:server\.|http[.-])?port[ =]"
    r"|\b(?:nc|ncat|httpd)(?: -\w+)* |bind\(\(\S+ ?|0\.0\.0\.0:)(\d{2,5})\b"
)
_PORT_VARIABLE_PATTERN = re.compile(r"(?i)(?:(?:server|http|grpc|app|listen|nginx|management_server)_)?port")


def get_listening_ports(container: Json) -> set[int]:
    """Return the TCP ports in the `ports` field, the command line and the PORT variables of `container`."""
    declared_ports = [
        port_spec.get("containerPort")
        for port_spec in get_field(container, "ports")
        if port_spec.get("protocol") in (None, "TCP")
    ]
    env_ports = [
        variable.get("value")
        for variable in get_field(container, "env")
        if _PORT_VARIABLE_PATTERN.fullmatch(str(variable.get("name")))
    ]
    candidates = (*declared_ports, *env_ports, *_LISTEN_ARGUMENT_PATTERN.findall(" ".join(get_command_line(container))))
    return {int(port) for port in candidates if str(port).isdecimal()}


def resolve_port_number(port: Json, containers: list[Json]) -> int | None:
    """Return the number of `port`, or None if it is a name that none of `containers` declares."""
    if str(port).isdecimal():
        return int(port)
    return next(
        (
            port_spec.get("containerPort")
            for container in containers
            for port_spec in get_field(container, "ports")
            if port_spec.get("name") == port
        ),
        None,
    )


def get_probe_port(probe: Json) -> Json:
    return next(
        filter(None, (get_field(probe, f"{handler}.port") for handler in ("httpGet", "tcpSocket", "grpc"))), None
    )


def get_served_ports(workload: Workload) -> set[int]:
    """Return the ports that `workload` listens on. `ports` may be incomplete, so ports of passing probes count too."""
    containers = workload.all_containers
    probe_ports = (
        resolve_port_number(get_probe_port(container[kind]), [container])
        for container in containers
        for kind in PROBE_KINDS
        if container.get(kind)
    )
    return {port for container in containers for port in get_listening_ports(container)} | {
        port for port in probe_ports if port and workload.ready_replicas
    }


def get_reachable_ports(context: ClusterContext, workload: Workload) -> set[int]:
    """Return the ports that `workload` serves and the ports of its Services."""
    services = context.cluster.services.get(workload, ())
    return get_served_ports(workload) | {
        port_spec.get("port") for service in services for port_spec in service["spec.ports"]
    }
