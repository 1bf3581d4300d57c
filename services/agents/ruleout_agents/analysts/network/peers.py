"""Detect faults in a callee's certificate or address from the caller's error logs."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.errors import ActiveErrors, StandaloneErrors
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import LIKELY_SCORE, STRONG_SCORE, CausalDepth, Fault, create_fault, format_list
from ruleout_agents.system.errors import ErrorLogGroup
from ruleout_agents.system.names import FuzzyNameIndex

_SERVER_CERTIFICATE_ERROR_PATTERN = re.compile(
    r"(?i)expired|not yet valid|notafter|is valid for|hostname mismatch|doesn't match|no subject alternative|altname"
)


@define_analyzer(ActiveErrors, Analyst.NETWORK, priority=310)
def detect_invalid_certificates(active_errors: ActiveErrors) -> Iterator[Fault]:
    """Yield a fault for each server whose certificate is expired, misnamed or rejected by several clients.

    An unknown authority that only one client reports may be that client's misconfiguration.
    """
    resolver = active_errors.resolver
    errors_by_server: dict[str, list[ErrorLogGroup]] = {}
    for error in active_errors.error_groups:
        if error.signal is Signal.CERTIFICATE_FAILURE and "remote error" not in error.line:
            for server in resolver.find_named_components(error)[:1]:
                errors_by_server.setdefault(server, []).append(error)
    for server, errors in errors_by_server.items():
        clients = {error.component for error in errors if not resolver.is_propagated(error)}
        if len(clients) > 1 or any(_SERVER_CERTIFICATE_ERROR_PATTERN.search(error.line) for error in errors):
            evidence = errors[-1].build_evidence(
                f"the certificate of {server} is rejected by {format_list(error.component for error in errors)}"
            )
            affected_components = [error.component for error in errors]
            yield create_fault(
                server,
                Signal.INVALID_CERTIFICATE,
                STRONG_SCORE,
                evidence,
                impact_evidence=errors[-1].build_evidence(),
                affected_components=affected_components,
            )


@define_analyzer(StandaloneErrors, Analyst.NETWORK, priority=320)
def detect_mistyped_addresses(active_errors: StandaloneErrors) -> Iterator[Fault]:
    """Yield faults for misspelled component names and for ports that the target does not listen on."""
    resolver, ports = active_errors.resolver, active_errors.ports
    name_index = FuzzyNameIndex(resolver.components)
    for error in active_errors.error_groups:
        for endpoint in error.endpoints:
            target = resolver.resolve_endpoint(error.component, endpoint)
            if error.signal is Signal.DNS_FAILURE and not target and (target := name_index.find_by_typo(endpoint.name)):
                text = f"{error.component} looks up {endpoint.host}, which does not resolve; the component is {target}"
            elif error.signal is Signal.CONNECTION_FAILURE and endpoint.port and target and ports.get(target):
                if endpoint.port in ports[target]:
                    continue
                text = f"{error.component} connects to {endpoint}; {target} listens on {format_list(ports[target])}"
            else:
                continue
            if target != error.component and not resolver.is_propagated(error):
                evidence = error.build_evidence(text)
                yield create_fault(
                    error.component,
                    Signal.WRONG_ADDRESS,
                    LIKELY_SCORE,
                    evidence,
                    depth=CausalDepth.INFERRED,
                    impact_evidence=error.build_evidence(),
                )
