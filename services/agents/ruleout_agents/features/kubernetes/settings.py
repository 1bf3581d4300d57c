"""Extract the settings of a workload and the addresses in them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ruleout_agents.features.kubernetes.cluster import Cluster
from ruleout_agents.features.kubernetes.envoy import parse_envoy_routes
from ruleout_agents.features.kubernetes.objects import Json, Resource, get_field
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.system.names import Endpoint, extract_endpoints

MAX_FILE_LENGTH = 200_000
MAX_LINE_LENGTH = 2000

_ADDRESS_KEY_PATTERN = re.compile(r"(?i)[_.-]?(host(?:name|s)?|addr(?:ess)?(?:es|s)?|ur[il]s?|endpoints?|servers?)$")
_NON_TARGET_KEY_PATTERN = re.compile(
    r"(?i)no_proxy|listen|bind|advertise|allowed|origin|public|external|redirect|image|^host"
)
_BARE_HOST_PATTERN = re.compile(r"[a-z][a-z0-9.-]*|\d+(?:\.\d+){3}")
_NON_HOST_PATTERN = re.compile(r"true|false|none|null|yes|no|on|off|auto|default")
# Apache's `ProxyPass` and Caddy's `reverse_proxy /path` hold a whole route in one line.
_ROUTE_START_PATTERN = re.compile(
    r"\s*(?:- (?:id|match|name):|(?:location|upstream|handle(?:_path)?|ProxyPass)\s|reverse_proxy /)"
)
_ROUTE_LINE_PATTERN = re.compile(
    r"(?i)\s*(?:- )?(?:(?:(?:proxy|grpc|uwsgi)_pass|proxypass|reverse_proxy)\s|\S*routes\S*ur[il]\b)|.*lb://"
)
_ROUTE_KEY_PATTERN = re.compile(r"(?i)(.*routes.+?)(?:ur[il]|id|predicates|path)")
_URL_PATH_PATTERN = re.compile(r"(?<![:/\w])/[\w/.*-]+")


@dataclass(frozen=True)
class Setting:
    key: str
    value: str
    resource: Resource
    path: str
    """The path of the field in `resource`."""

    @property
    def stem(self) -> str:
        """The key without its address suffix: `CART` for `CART_HOST`."""
        return _ADDRESS_KEY_PATTERN.sub("", self.key)


@dataclass(frozen=True)
class Address:
    endpoint: Endpoint
    setting: Setting
    namespace: str
    client: Workload | None
    """None for an Ingress or another route object."""
    paths: tuple[str, ...] | None = None
    """For a route, the URL paths and names that identify its intended target."""

    def __str__(self) -> str:
        return f"{self.setting.key} is {self.endpoint}"


def resolve_environment(cluster: Cluster, workload: Workload) -> dict[str, Setting]:
    """Return the environment variables of `workload` by name, except those from Secrets, which are not readable."""
    resource, prefix = workload.template_location
    env: dict[str, Setting] = {}
    for container in reversed(workload.containers):
        for source in get_field(container, "envFrom"):
            if config := cluster.get_object("ConfigMap", workload.namespace, get_field(source, "configMapRef.name")):
                for key, value in config["data"].items():
                    name = f"{source.get('prefix') or ''}{key}"
                    env[name] = Setting(name, str(value), config, f"data.{key}")
        for variable in get_field(container, "env"):
            name, reference = str(variable.get("name")), get_field(variable, "valueFrom.configMapKeyRef")
            config = cluster.get_object("ConfigMap", workload.namespace, reference.get("name"))
            env.pop(name, None)
            if variable.get("value") is not None:
                value = _expand_variables(str(variable["value"]), env)
                env[name] = Setting(name, value, resource, f"{prefix}spec.containers[*].env")
            elif config and (key := reference.get("key")) in config["data"]:
                env[name] = Setting(name, str(config["data"][key]), config, f"data.{key}")
    return env


def extract_addresses(cluster: Cluster, workload: Workload, env: dict[str, Setting]) -> list[Address]:
    resource, prefix = workload.template_location
    settings = dict(env)
    for argument in (argument for container in workload.containers for argument in get_command_line(container)):
        key, _, value = _expand_variables(argument, env).lstrip("-").rpartition("=")
        key = key if re.fullmatch(r"[\w.\[\]-]+", key) else f"argument {len(settings) - len(env) + 1}"
        settings[key] = Setting(key, value, resource, f"{prefix}spec.containers[*].args")
    if inline_json := env.get("SPRING_APPLICATION_JSON"):
        with suppress(ValueError, RecursionError):
            leaves = _flatten_json(json.loads(inline_json.value), "")
            settings |= {key: replace(inline_json, key=key, value=value) for key, value in leaves}
    addresses = list(_extract_setting_addresses(settings, workload))
    for config in iter_mounted_config_maps(cluster, workload):
        for file_name, text in config["data"].items():
            addresses += _extract_file_addresses(config, file_name, str(text)[:MAX_FILE_LENGTH], workload)
    return [address for address in addresses if not address.endpoint.is_local]


def get_command_line(container: Json) -> list[str]:
    return [str(argument) for argument in (*get_field(container, "command"), *get_field(container, "args"))]


def get_required_references(spec: Json) -> set[tuple[str, str]]:
    """Return the kind and name of each Secret and ConfigMap that the pod `spec` requires to start."""
    containers = (*get_field(spec, "initContainers"), *get_field(spec, "containers"))
    sources = [source for container in containers for source in get_field(container, "envFrom")]
    sources += [
        get_field(variable, "valueFrom") for container in containers for variable in get_field(container, "env")
    ]
    sources += get_field(spec, "volumes")
    return {
        (kind, str(reference.get("name") or reference.get("secretName")))
        for source in sources
        for field, reference in source.items()
        for kind in ("Secret", "ConfigMap")
        if field.lower().startswith(kind.lower()) and isinstance(reference, dict) and not reference.get("optional")
    }


def _flatten_json(value: Json, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten_json(child, f"{key}.{name}".lstrip("."))
    else:
        yield key, str(value)


def _expand_variables(value: str, env: dict[str, Setting]) -> str:
    text = re.sub(
        r"\$\((\w+)\)", lambda match: env[match[1]].value if match[1] in env else match[0], value[:MAX_LINE_LENGTH]
    )
    return text[:MAX_LINE_LENGTH]


def _extract_setting_addresses(settings: dict[str, Setting], workload: Workload) -> Iterator[Address]:
    for key, setting in settings.items():
        if _NON_TARGET_KEY_PATTERN.search(key) or setting.value.startswith(("{", "[")):
            continue
        endpoints = extract_endpoints(setting.value)
        if not endpoints and _ADDRESS_KEY_PATTERN.search(key):
            # PGHOST pairs with PGPORT, but a bare PORT is the workload's own listening port.
            separators = ("", *"_.-") if setting.stem else ()
            keys = (
                setting.stem + separator + suffix for separator in separators for suffix in ("PORT", "port", "Port")
            )
            port = next((settings[port_key].value for port_key in keys if port_key in settings), "")
            hosts = (host.strip() for host in setting.value.split(","))
            bare_hosts = [
                host for host in hosts if _BARE_HOST_PATTERN.fullmatch(host) and not _NON_HOST_PATTERN.fullmatch(host)
            ]
            endpoints = [Endpoint(host, int(port) if port.isdecimal() else None) for host in bare_hosts]
        paths = None
        if endpoints and (route := _ROUTE_KEY_PATTERN.match(key)):
            siblings = [
                sibling.value for name, sibling in settings.items() if name.startswith(route[1]) and name != key
            ]
            paths = (*_URL_PATH_PATTERN.findall(" ".join(siblings)), *siblings)
        yield from (Address(endpoint, setting, workload.namespace, workload, paths) for endpoint in endpoints)


def iter_mounted_config_maps(cluster: Cluster, workload: Workload) -> Iterator[Resource]:
    for volume in get_field(workload.spec, "volumes"):
        for source in (volume, *get_field(volume, "projected.sources")):
            if config := cluster.get_object("ConfigMap", workload.namespace, get_field(source, "configMap.name")):
                yield config


def _extract_file_addresses(config: Resource, file_name: str, text: str, workload: Workload) -> Iterator[Address]:
    if "static_resources" in text:
        for name, endpoint, route_paths in parse_envoy_routes(text):
            setting = Setting(f"cluster {name} in {file_name}", str(endpoint), config, "data")
            yield Address(endpoint, setting, workload.namespace, workload, route_paths)
        return
    blocks: list[list[str]] = [[]]
    for line in text.splitlines():
        if _ROUTE_START_PATTERN.match(line):
            blocks.append([])
        if not line.lstrip().startswith(("#", "//", ";")):
            blocks[-1].append(line[:MAX_LINE_LENGTH])
    upstreams = set(re.findall(r"(?m)^[ \t]*upstream\s+(\S+)", text))
    for block in blocks:
        for line in block:
            key = next(iter(re.findall(r"[\w.\[\]-]{2,}", line)), "")
            if _NON_TARGET_KEY_PATTERN.search(key):
                continue
            is_route_entry = key == "uri" and _ROUTE_START_PATTERN.match(block[0])
            paths = _extract_route_hints(block, key) if is_route_entry or _ROUTE_LINE_PATTERN.match(line) else None
            for endpoint in extract_endpoints(line):
                if endpoint.host not in upstreams and endpoint.host != key.lower():
                    setting = Setting(f"{key} in {file_name}", line.strip(), config, "data")
                    yield Address(endpoint, setting, workload.namespace, workload, paths)


def _extract_route_hints(block: list[str], key: str) -> tuple[str, ...]:
    route = _ROUTE_KEY_PATTERN.match(key)
    lines = [line for line in block if route[1] in line] if route else block[:12]
    return (*_URL_PATH_PATTERN.findall(" ".join(lines)), *re.findall(r"\bid[:=] ?([\w-]+)", " ".join(lines)))
