"""The calls between services: those in the settings, and those that investigations discovered."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from pydantic import TypeAdapter

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.ports.document_store import DocumentStore, update_document

CALLS_COLLECTION, CALLS_KEY = "calls", "discovered"
CALL_TTL = timedelta(days=30)
"""A discovered call that no investigation has seen for this long is dropped."""
REFRESH_INTERVAL = timedelta(days=1)
MAX_CALL_COUNT = 10_000

CallEdge = tuple[str, str]


class CallGraph:
    """Directed calls between service names in lower case."""

    def __init__(self, calls: Iterable[CallEdge] = ()) -> None:
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._callers: dict[str, set[str]] = defaultdict(set)
        for caller, callee in _normalize_calls(calls):
            self._callees[caller].add(callee)
            self._callers[callee].add(caller)

    def get_callees(self, service: str) -> set[str]:
        return self._callees.get(service, set())

    def get_neighbors(self, service: str) -> set[str]:
        return self.get_callees(service) | self._callers.get(service, set())

    def find_dependents(self, services: Iterable[str]) -> set[str]:
        """Return `services` and all that call them, directly or not."""
        dependents = set(services)
        queue = list(dependents)
        for service in queue:
            new_callers = self._callers.get(service, set()) - dependents
            dependents |= new_callers
            queue += new_callers
        return dependents


class _DiscoveredCall(FrozenModel):
    caller: str
    callee: str
    seen_at: UtcDatetime


_CALLS_ADAPTER = TypeAdapter(list[_DiscoveredCall])


class CallGraphStore:
    def __init__(self, document_store: DocumentStore, clock: Clock, *declared: Mapping[str, Sequence[str]]) -> None:
        """Each of `declared` maps a caller to its callees."""
        self._document_store, self._clock = document_store, clock
        self._declared_calls = [
            (caller, callee) for mapping in declared for caller, callees in mapping.items() for callee in callees
        ]
        self._body = "[]"
        self._discovered_calls: list[_DiscoveredCall] = []
        self._graph = CallGraph(self._declared_calls)

    async def load_graph(self) -> CallGraph:
        record = await self._document_store.get(CALLS_COLLECTION, CALLS_KEY)
        body = record.body if record else "[]"
        if body != self._body:
            self._body, self._discovered_calls = body, _CALLS_ADAPTER.validate_json(body)
            discovered_edges = ((call.caller, call.callee) for call in self._discovered_calls)
            self._graph = CallGraph((*self._declared_calls, *discovered_edges))
        return self._graph

    async def add_calls(self, calls: Iterable[CallEdge]) -> None:
        now, edges = self._clock(), _normalize_calls(calls)
        await self.load_graph()
        edges -= {
            (call.caller, call.callee) for call in self._discovered_calls if now - call.seen_at < REFRESH_INTERVAL
        }

        def merge_calls(body: str) -> str:
            merged_calls = [
                call
                for call in _CALLS_ADAPTER.validate_json(body)
                if (call.caller, call.callee) not in edges and now - call.seen_at < CALL_TTL
            ]
            merged_calls += [_DiscoveredCall(caller=caller, callee=callee, seen_at=now) for caller, callee in edges]
            return _CALLS_ADAPTER.dump_json(merged_calls[-MAX_CALL_COUNT:]).decode()

        if edges:
            await update_document(
                self._document_store,
                CALLS_COLLECTION,
                CALLS_KEY,
                now,
                merge_calls,
                default_body="[]",
                expires=now + CALL_TTL,
            )


def _normalize_calls(calls: Iterable[CallEdge]) -> set[CallEdge]:
    return {(caller.lower(), callee.lower()) for caller, callee in calls if caller.lower() != callee.lower()}
