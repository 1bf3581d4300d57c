"""Extract the routes of Ingresses, Gateway API routes and Istio VirtualServices."""

import re
from collections.abc import Iterator

from ruleout_agents.features.kubernetes.cluster import Cluster
from ruleout_agents.features.kubernetes.objects import Json, Resource, get_field
from ruleout_agents.features.kubernetes.settings import Address, Setting
from ruleout_agents.system.names import Endpoint

_GATEWAY_PATTERN = re.compile(r"gateway|ingress|zuul|(?<![a-z])(?:gw|edge|router)(?![a-z])")


def extract_routes(cluster: Cluster) -> Iterator[Address]:
    for ingress in cluster.list_objects("Ingress"):
        entries = [entry for rule in ingress["spec.rules"] for entry in get_field(rule, "http.paths")]
        for entry in (*entries, {"backend": ingress["spec.defaultBackend"]}):
            if service := get_field(entry, "backend.service"):
                port = get_field(service, "port.number") or _resolve_named_port(cluster, ingress, service)
                yield _create_route_address(ingress, "spec.rules", [entry.get("path")], service.get("name"), port)
    for route in (*cluster.list_objects("HTTPRoute"), *cluster.list_objects("GRPCRoute")):
        for rule in route["spec.rules"]:
            paths = [get_field(match, "path.value") for match in get_field(rule, "matches")]
            for backend in get_field(rule, "backendRefs"):
                if backend.get("kind", "Service") == "Service" and backend.get("weight") != 0:
                    host = ".".join(filter(None, (backend.get("name"), backend.get("namespace"))))
                    yield _create_route_address(route, "spec.rules", paths, host, backend.get("port"))
    for route in cluster.list_objects("VirtualService"):
        for rule in route["spec.http"]:
            paths = [uri for match in get_field(rule, "match") for uri in get_field(match, "uri").values()]
            # Without gateways, a VirtualService intercepts calls to its hosts, so they identify the intended target.
            paths += (
                [] if route["spec.gateways"] else [str(hostname).partition(".")[0] for hostname in route["spec.hosts"]]
            )
            for target in get_field(rule, "route"):
                if target.get("weight") != 0:
                    host, port = get_field(target, "destination.host"), get_field(target, "destination.port.number")
                    yield _create_route_address(route, "spec.http", paths, host, port)


def _resolve_named_port(cluster: Cluster, ingress: Resource, backend: Json) -> Json:
    service = cluster.get_object("Service", ingress.namespace, backend.get("name"))
    ports = service["spec.ports"] if service else ()
    return next((port.get("port") for port in ports if port.get("name") == get_field(backend, "port.name")), None)


def _create_route_address(resource: Resource, field: str, paths: list[Json], host: Json, port: Json) -> Address:
    url_paths = tuple(str(path) for path in paths if path)
    setting = Setting(f"the back end of {url_paths[0] if url_paths else '/'} in {resource}", str(host), resource, field)
    return Address(
        Endpoint(str(host), port if isinstance(port, int) else None), setting, resource.namespace, None, url_paths
    )


def is_gateway(component: str) -> bool:
    return bool(_GATEWAY_PATTERN.search(component))
