"""Detect data store faults from the error logs of clients, since a store often does not log its rejections."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.datastore_patterns import (
    CONNECTION_LIMIT_PATTERN,
    LOCK_TIMEOUT_PATTERN,
    MEMORY_LIMIT_PATTERN,
)
from ruleout_agents.features.logs.errors import ActiveErrors
from ruleout_agents.features.logs.rejections import LOGIN_REJECTED_PATTERN, MIN_REJECTED_CLIENT_COUNT
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    POSSIBLE_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.system.error_targets import ErrorTargetResolver, identify_error_product
from ruleout_agents.system.errors import ErrorLogGroup

_LOCAL_LIMIT_PATTERN = r"(?i)open files|emfile|worker_connections|conntrack|overflow|maxrequestworkers|max_children"
_POOL_PATTERN = (
    r"(?i)pool|connection is not available|(?:obtaining|acquir\w+|waiting for|checking out) .{0,12}connection"
)
_SERVER_LIMIT_PATTERN = f"(?i){CONNECTION_LIMIT_PATTERN}"
_READ_ONLY_CONNECTION_PATTERN = r"(?i)connection is read-only"
REPLICA_PATTERN = re.compile(r"(?:follower|replicas?|slave|standby|secondary|-ro|read(?:er|only)?)(?:\.|$)")
_REJECTION_FAULTS = {
    Signal.READ_ONLY: (Signal.WRITES_REFUSED, "is read-only: it refuses the writes of"),
    Signal.CONNECTION_LIMIT: (Signal.CONNECTIONS_REFUSED, "has no connections left: it turns away"),
    Signal.DISK_FULL: (Signal.OUT_OF_SPACE, "is out of space: it fails the writes of"),
    Signal.ALLOCATION_FAILURE: (Signal.OUT_OF_MEMORY, "is at its memory limit: it fails the writes of"),
    Signal.LOCKS: (Signal.LOCKS_HELD, "holds locks for too long: it times out the statements of"),
    Signal.AUTH_FAILURE: (Signal.WRONG_CREDENTIALS, "rejects the passwords of"),
}


@define_analyzer(ActiveErrors, Analyst.DATABASE, priority=300)
def detect_datastore_rejections(active_errors: ActiveErrors) -> Iterator[Fault]:
    resolver, error_groups = active_errors.resolver, active_errors.error_groups
    for signal, (fault_signal, description) in _REJECTION_FAULTS.items():
        rejections = [
            error for error in error_groups if error.signal is signal and _is_datastore_error(error, resolver)
        ]
        clients = {error.component for error in rejections}
        errors_by_store = defaultdict(list)
        for error in rejections:
            if store := resolver.resolve_server(error, clients) or _infer_datastore(error, resolver):
                errors_by_store[store].append(error)
        for store, errors in sorted(errors_by_store.items()):
            if fault := _diagnose_datastore(store, errors, fault_signal, description, resolver):
                yield fault


def _is_datastore_error(error: ErrorLogGroup, resolver: ErrorTargetResolver) -> bool:
    line = error.line
    match error.signal:
        case Signal.AUTH_FAILURE:
            return bool(LOGIN_REJECTED_PATTERN.search(line))
        case Signal.CONNECTION_LIMIT:
            return not re.search(_LOCAL_LIMIT_PATTERN, line)
        case Signal.LOCKS:
            # Occasional deadlocks are normal under load and are resolved immediately, so only lock timeouts count.
            return bool(re.search(LOCK_TIMEOUT_PATTERN, line.lower()))
        case Signal.ALLOCATION_FAILURE:
            return bool(re.search(MEMORY_LIMIT_PATTERN, line.lower()))
        case Signal.READ_ONLY if not re.search(r"(?i)file ?system|erofs", line):
            return True
    return error.component in resolver.servers or identify_error_product(error) is not None


def _infer_datastore(error: ErrorLogGroup, resolver: ErrorTargetResolver) -> str | None:
    """Return the data store that `error` names, or the client's only callee, when no known server matches."""
    product = identify_error_product(error)
    for endpoint in error.endpoints:
        component = resolver.resolve_endpoint(error.component, endpoint)
        if (
            not endpoint.is_local
            and product
            and (endpoint.port in product.ports or (component is None and not endpoint.is_ip_address))
        ):
            return component or endpoint.host
    if leaf_targets := [name for name in resolver.find_named_components(error) if not resolver.graph.get_callees(name)]:
        return leaf_targets[0]
    callees = resolver.graph.get_callees(error.component)
    return callees[0] if len(callees) == 1 and not resolver.graph.get_callees(callees[0]) and product else None


def _diagnose_datastore(
    store: str, errors: list[ErrorLogGroup], fault_signal: Signal, description: str, resolver: ErrorTargetResolver
) -> Fault | None:
    server_errors = [error for error in errors if error.component == store]
    client_errors = [error for error in errors if error.component != store]
    clients = {error.component for error in client_errors}
    direct_clients = {error.component for error in client_errors if not resolver.is_propagated(error)} or clients
    score, depth = CERTAIN_SCORE if server_errors or len(direct_clients) > 1 else STRONG_SCORE, CausalDepth.EXPLICIT
    # Some servers include the client's address in the error, which upstream callers then copy into their logs.
    client_addresses = {
        address for error in client_errors for address in re.findall(r"@'[\d.]+'", error.line)
    } or direct_clients
    if (
        fault_signal is Signal.WRONG_CREDENTIALS
        and min(len(direct_clients), len(client_addresses)) < MIN_REJECTED_CLIENT_COUNT
    ):
        return None
    if fault_signal is Signal.LOCKS_HELD and len(clients) < 2:
        return None
    if fault_signal is Signal.CONNECTIONS_REFUSED and not any(
        re.search(_SERVER_LIMIT_PATTERN, error.line) for error in errors
    ):
        # One exhausted pool indicates a client problem; several at the same time indicate the server.
        if (
            len({error.component for error in client_errors if re.search(_POOL_PATTERN, error.line)} & direct_clients)
            < 2
        ):
            return None
        score, depth = POSSIBLE_SCORE, CausalDepth.INFERRED
    if (
        not server_errors
        and len(direct_clients) == 1
        and all(re.search(_READ_ONLY_CONNECTION_PATTERN, error.line) for error in client_errors)
    ):
        # A driver reports the same error when the application writes in a transaction that it declared read-only.
        score, depth = POSSIBLE_SCORE, CausalDepth.INFERRED
    if not client_errors:
        evidence = server_errors[-1].build_evidence(f"{store} {description} its clients")
        return create_fault(
            store, fault_signal, POSSIBLE_SCORE if fault_signal is Signal.WRITES_REFUSED else STRONG_SCORE, evidence
        )
    top_error = max(client_errors, key=lambda error: (error.component in direct_clients, error.count))
    configured_endpoints = resolver.configured_endpoints.get((top_error.component, store), ())
    endpoints = (
        *top_error.endpoints,
        *(
            configured_endpoints
            if all(REPLICA_PATTERN.search(endpoint.host) for endpoint in configured_endpoints)
            else ()
        ),
    )
    replica = next((endpoint for endpoint in endpoints if REPLICA_PATTERN.search(endpoint.host)), None)
    if fault_signal is Signal.WRITES_REFUSED and replica and len(direct_clients) == 1:
        evidence = top_error.build_evidence(
            f"{top_error.component} sends its writes to the read-only replica {replica}"
        )
        return create_fault(
            top_error.component,
            Signal.WRONG_ADDRESS,
            STRONG_SCORE,
            evidence,
            impact_evidence=top_error.build_evidence(),
        )
    other_error = next(
        (error for error in (*server_errors, *client_errors) if error.component != top_error.component), None
    )
    evidence, corroboration = (
        top_error.build_evidence(f"{store} {description} {format_list(direct_clients)}"),
        other_error.build_evidence() if other_error else None,
    )
    return create_fault(
        store,
        fault_signal,
        score,
        evidence,
        depth=depth,
        impact_evidence=top_error.build_evidence(),
        corroborating_evidence=corroboration,
        affected_components=clients,
    )
