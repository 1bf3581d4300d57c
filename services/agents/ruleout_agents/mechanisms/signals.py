"""Signals that trigger several mechanisms, or none. Every other signal is defined in the mechanism that it triggers."""

from ruleout.model.analyst import Analyst
from ruleout_agents.mechanisms.patterns import (
    FAILURE_PATTERN,
    NETWORK_PATTERN,
    OUTGOING_PATTERN,
    TIME_PATTERN,
    build_status_pattern,
)
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

LATENCY = SignalDefinition(
    "latency",
    Analyst.APPLICATION,
    metric_patterns=(
        MetricPattern(TIME_PATTERN, priority=70),
        MetricPattern(r"\b(p (50|75|90|95|99)|(request|requests|server|response) seconds|delay)\b", priority=40),
    ),
)
ALERT_VALUE = SignalDefinition("alert_value", Analyst.APPLICATION, label="the alert's value")
TRAFFIC_DROP = SignalDefinition("traffic_drop", Analyst.NETWORK)
RESTARTS = SignalDefinition(
    "restarts", Analyst.INFRASTRUCTURE, metric_patterns=(MetricPattern(r"\b(restarts?|crash\w*)\b", priority=280),)
)
ALLOCATION_FAILURE = SignalDefinition(
    "allocation_failure",
    Analyst.INFRASTRUCTURE,
    metric_patterns=(MetricPattern(r"\b(oom\w*|out of memory)\b", priority=310),),
    log_patterns=(
        LogPattern(
            r"out of memory|\boutofmemory(?:error|exception)|\bmemoryerror\b|\boom[ -]?kill(?:ed|er)\b|oom-kill:"
            r"|\benomem\b|(?:cannot|can't|unable to|failed to|could not) allocate (?:\S+ ){0,3}(?:memory|bytes)"
            r"|std::bad_alloc|memory limit (?:exceeded|reached)"
            r"|memory allocation (?:of \S+ bytes )?failed|allowed memory size of \S+ bytes exhausted",
            priority=250,
        ),
    ),
)
HOST_LOAD = SignalDefinition("host_load", Analyst.INFRASTRUCTURE)
NETWORK_TRAFFIC = SignalDefinition(
    "network_traffic",
    Analyst.NETWORK,
    metric_patterns=(
        MetricPattern(
            rf"{NETWORK_PATTERN}|\b(receive\w*|transmit\w*|bandwidth|(request|response) (bytes|size))\b", priority=50
        ),
    ),
)
NETWORK_DELAY = SignalDefinition(
    "network_delay",
    Analyst.NETWORK,
    metric_patterns=(
        MetricPattern(r"\b(rtt|srtt|ping|round trip)\b", priority=190),
        MetricPattern(rf"{TIME_PATTERN}|\bdelay\b", priority=180, context_regex=NETWORK_PATTERN),
    ),
)
CLIENT_LATENCY = SignalDefinition(
    "client_latency",
    Analyst.DEPENDENCIES,
    metric_patterns=(MetricPattern(TIME_PATTERN, priority=80, context_regex=OUTGOING_PATTERN),),
)
TIMEOUT = SignalDefinition(
    "timeout",
    Analyst.DEPENDENCIES,
    log_patterns=(
        LogPattern(
            r"timed[ -]?out|deadline[ _]?exceeded|i/o timeout|time-?out ?(?:exception|error|exceeded|expired|reached)"
            r"|timeout (?:after|while|waiting|awaiting|occurred|calling|connecting|reading)|timeout of \S+ exceeded"
            r"|gateway time-?out|(?:upstream request|upstream response|handshake) timeout(?:$|[^ =:])"
            r"|worker timeout \(|(?:error|failed|reason)[:=] ?\"?(?:\w+ )?timeout\b|httpclient.timeout of"
            r"|\b(?:read|connect)timeout: [a-z]"
            rf"|{build_status_pattern('504')}",
            priority=100,
        ),
    ),
)
CONNECTION_FAILURE = SignalDefinition(
    "connection_failure",
    Analyst.DEPENDENCIES,
    log_patterns=(
        LogPattern(
            r"connection ?(?:was )?(?:refused|reset)|\beconn(?:refused|reset)\b|no route to host"
            r"|\be(?:host|net)unreach\b|(?:network(?: is)?|host is) unreachable|broken pipe|\bepipe\b|socket hang up"
            r"|unabletoconnect|no healthy upstream|no live upstreams|not possible to connect"
            r"|actively refused",
            priority=110,
        ),
        LogPattern(
            r"(?:failed to|unable to|could not|couldn't|cannot|can't) (?:connect|dial|reach|establish)"
            r"|error while dialing|connect\(\) (?:to \S+ )?failed"
            r"|connection (?:error|failure|failed|lost|aborted|terminated unexpectedly)"
            r"|connect(?:ion)?(?:exception|error)\b|lost connection|upstream connect error"
            r"|closed the connection unexpectedly|prematurely closed|could not be established"
            r"|error connecting to|transport is closing",
            priority=90,
        ),
    ),
)
UPSTREAM_ERROR = SignalDefinition(
    "upstream_error",
    Analyst.DEPENDENCIES,
    metric_patterns=(MetricPattern(FAILURE_PATTERN, priority=110, context_regex=OUTGOING_PATTERN),),
    log_patterns=(
        LogPattern(
            r"rpc error: code|statusruntimeexception|rpcerror\b|rpcexception|error: [0-9]+ [a-z_]+: |bad gateway"
            r"|service (?:temporarily )?unavailable|upstream (?:\S+ )?(?:error|failed|failure|returned|unavailable)"
            r"|http(?:server|client)errorexception|feignexception|webclientresponseexception|httprequestexception"
            r"|\bhttp(?:status)?error\b|axioserror|fetch failed|request failed with status|5[0-9][0-9] server error"
            r"|(?:call|request|rpc) to \S+ (?:\S+ )?failed|(?:failed to call|error calling)\b|callnotpermitted"
            r"|circuit ?breaker (?:\S+ )?(?:is open|opened|tripped)|unexpected (?:http )?status"
            r"|does not indicate success"
            r"|(?:returned|responded with|answered) (?:http |status |code )*5[0-9][0-9](?:$|[,;:]| internal| for )"
            rf"|{build_status_pattern('502|503')}",
            priority=60,
        ),
    ),
)
STARTUP = SignalDefinition(
    "startup",
    Analyst.APPLICATION,
    log_patterns=(
        LogPattern(
            r"\blistening (?:on|at)\b|ready (?:to accept|for) connections|waiting for connections|startup complete"
            r"|\bstarted \S+ in [0-9.]+ s|(?:server|service|application|app)\]? (?:has |is )?(?:started|starting)\b"
            r"|starting (?:the |up )?(?:\S+ ){0,2}(?:server|application)\b|started on port|start worker processes"
            r"|starting (?:gunicorn|main dispatch loop)"
            r"|started server process"
            r"|running (?:on|at) (?:https?://|port )|resuming normal operations",
            priority=10,
            is_lifecycle=True,
        ),
    ),
)
SHUTDOWN = SignalDefinition(
    "shutdown",
    Analyst.APPLICATION,
    log_patterns=(
        LogPattern(
            r"shutting down(?:$|[.,:;!\n\"]| \w+=| (?:the )?(?:\S+ )?(?:server|service|application|gracefully|now))"
            r"|graceful(?:ly)? (?:shut|stop)|shut ?down (?:complete|requested|initiated|signal)|requested shutdown"
            r"|(?:received|caught|got|handling) (?:signal:? )?\"?(?:sigterm|sigint|sigquit|term|terminated|interrupt"
            r"|15)\b|(?:sigterm|sigint|sigquit)\)? (?:signal )?received|received \w+ shutdown request"
            r"|normal shutdown"
            r"|(?:server|application) (?:has )?(?:stopped|shut down)\b|stopping (?:the )?(?:\S+ )?server"
            r"|finished server process",
            priority=20,
            is_lifecycle=True,
        ),
    ),
)
