"""Extract database calls from the attributes of client spans, since databases emit no spans themselves."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ruleout_gateway.sources.base.http_client import decode_response

_SYSTEM_KEYS = ("db.system.name", "db.system")
_ADDRESS_KEYS = ("server.address", "net.peer.name", "network.peer.address", "net.peer.ip")
_NON_HOSTNAME_PATTERN = re.compile(r"localhost|[\d.]+|.*[:/].*")


class _Tag(msgspec.Struct):
    key: str = ""
    value: Any = None


class _Node(msgspec.Struct, rename="camel"):
    """Any level of a Jaeger response, in Jaeger's format or in OTLP."""

    data: "list[_Node] | None" = None
    result: "_Node | None" = None
    resource_spans: "list[_Node]" = []
    resource: "_Node | None" = None
    scope_spans: "list[_Node]" = []
    spans: "list[_Node] | None" = None
    processes: "dict[str, _Node] | None" = None
    process_id: str = msgspec.field(name="processID", default="")
    service_name: str | None = None
    tags: list[_Tag] | None = None
    attributes: list[_Tag] = []

    @property
    def string_attributes(self) -> dict[str, str]:
        tags = ((tag.key, tag.value) for tag in self.tags or self.attributes)
        unwrapped_tags = ((key, value.get("stringValue") if isinstance(value, dict) else value) for key, value in tags)
        return {key: value for key, value in unwrapped_tags if value and isinstance(value, str)}


def extract_database_calls(content: bytes) -> set[tuple[str, str]]:
    """Return the (client, database) pairs in the Jaeger response `content`."""
    spans = _iter_spans(decode_response(content, _Node))
    return {
        (client, database)
        for client, span in spans
        if client and (database := _get_database_name(span.string_attributes))
    }


def _iter_spans(response: _Node) -> Iterator[tuple[str | None, _Node]]:
    for trace in response.data or ():
        services = {key: process.service_name for key, process in (trace.processes or {}).items()}
        yield from ((services.get(span.process_id), span) for span in trace.spans or ())
    for resource_spans in response.result.resource_spans if response.result else ():
        service = resource_spans.resource.string_attributes.get("service.name") if resource_spans.resource else None
        yield from ((service, span) for scope in resource_spans.scope_spans for span in scope.spans or ())


def _get_database_name(tags: dict[str, str]) -> str | None:
    """Return the database that a span with `tags` calls. Return None for an embedded one, such as SQLite."""
    system, address = (next(filter(None, map(tags.get, keys)), None) for keys in (_SYSTEM_KEYS, _ADDRESS_KEYS))
    if system and "peer.service" in tags:
        return tags["peer.service"]
    if not (system and address):
        return None
    return system if _NON_HOSTNAME_PATTERN.fullmatch(address) else address.partition(".")[0]
