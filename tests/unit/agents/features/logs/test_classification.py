import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.model.incident import DataKind
from ruleout.model.signals import Signal
from ruleout.tables import SCHEMAS
from ruleout_agents.features.logs.classification import classify_messages
from ruleout_agents.features.logs.error_groups import group_error_logs
from ruleout_agents.features.logs.rejections import REJECTION_SIGNALS as STORE_SIGNALS
from ruleout_agents.system.error_targets import UNREACHABLE_SIGNALS

LINES_BY_SIGNAL = {
    Signal.ALLOCATION_FAILURE: """
        Exception in thread "main" java.lang.OutOfMemoryError: Java heap space
        fatal error: runtime: out of memory
        FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory
        Memory cgroup out of memory: Killed process 812 (node)
        There is insufficient memory for the Java Runtime Environment to continue.
        Could not reserve enough space for object heap
        OOM command not allowed when used memory > 'maxmemory'.""",
    Signal.DISK_FULL: """
        PANIC:  could not write to file "pg_wal/xlogtemp.31": No space left on device
        ERROR 1114 (HY000): The table 'orders' is full""",
    Signal.READ_ONLY: """
        pq: cannot execute INSERT in a read-only transaction
        The MySQL server is running with the --read-only option so it cannot execute this statement
        READONLY You can't write against a read only replica.
        OSError: [Errno 30] Read-only file system: '/data/x'
        MongoServerError: not primary""",
    Signal.PORT_IN_USE: """
        listen tcp :8080: bind: address already in use
        java.net.BindException: Address in use
        bind() to 0.0.0.0:8080 failed (98: Address in use)
        OSError: [Errno 98] Address in use
        Os { code: 98, kind: AddrInUse }
        Port 5000 is in use by another program.
        RuntimeError: Failed to bind to address [::]:8080
        Web server failed to start. Port 8080 was already in use.""",
    Signal.CONNECTION_LIMIT: """
        FATAL:  sorry, too many clients already
        HikariPool-1 - Connection is not available, request timed out after 30000ms.
        ERR max number of clients reached
        accept4() failed (24: Too many open files)
        accept: too many files
        too many open clients
        accept4() failed (24: No file descriptors available)
        QueuePool limit of size 5 overflow 10 reached, connection timed out, timeout 30.00""",
    Signal.CERTIFICATE_FAILURE: """
        tls: failed to verify certificate: x509: certificate has expired or is not yet valid
        javax.net.ssl.SSLHandshakeException: PKIX path building failed
        invalid peer certificate: UnknownIssuer
        CertificateException: No subject alternative DNS name matching rates found.
        [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed""",
    Signal.DNS_FAILURE: """
        rpc error: code = Unavailable desc = dial tcp: lookup rates on 10.96.0.10:53: no such host
        dial tcp: lookup rates on 10.96.0.10:53: read udp 10.1.0.4:4411->10.96.0.10:53: i/o timeout
        Error: getaddrinfo ENOTFOUND rates
        [Errno -2] Name does not resolve
        php_network_getaddresses: getaddrinfo for db failed: Try again
        failed to lookup address information: Try again
        tcp connect (db:5432): non-existing domain - :nxdomain
        DnsNameResolverTimeoutException: [/10.96.0.10:53] query 'db' via UDP timed out
        could not translate host name "db" to address
        java.net.UnknownHostException: rates""",
    Signal.AUTH_FAILURE: """
        failed to connect to db: FATAL: password authentication failed for user "shop"
        Access denied for user 'shop'@'10.0.0.4' (using password: YES)
        WRONGPASS invalid username-password pair or user is disabled.
        MongoServerError: Authentication failed.""",
    Signal.PERMISSION_FAILURE: """
        open /data/dump.rdb: permission denied
        Failed to bind to address 0.0.0.0/0.0.0.0:80: Permission denied
        pods is forbidden: User "system:serviceaccount:a:b" cannot list resource "pods"
        TopicAuthorizationException: Not authorized to access topics""",
    Signal.LOCKS: """
        ERROR:  deadlock detected
        Lock wait timeout exceeded; try restarting transaction
        process 41 still waiting for ShareLock on transaction 771 after 1000.1 ms""",
    Signal.THROTTLING: """
        10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 429 12
        ThrottlingException: Rate exceeded
        limiting requests, excess: 5.2 by zone "api" """,
    Signal.REPLICATION_LAG: """
        canceling statement due to conflict with recovery
        replica db-2 is 340 seconds behind the primary
        [Partition orders-0 broker=1] Shrinking ISR from 1,2,3 to 1""",
    Signal.QUERY_LATENCY: """
        LOG:  duration: 5321.110 ms  statement: SELECT * FROM orders
        Slow query attr={"durationMillis":912}
        canceling statement due to statement timeout""",
    Signal.CONNECTION_FAILURE: """
        connect() failed (111: Connection refused) while connecting to upstream
        upstream connect error or disconnect/reset before headers. reset reason: connection termination
        Connection to node 1 (kafka/10.0.0.9:9092) could not be established. Broker may not be available.
        panic: dial tcp 10.0.0.9:5432: connect: connection refused
        Error: connect ECONNREFUSED 10.0.0.9:6379
        java.net.SocketException: Network unreachable""",
    Signal.TIMEOUT: """
        rpc error: code = DeadlineExceeded desc = context deadline exceeded
        upstream timed out (110: Connection timed out) while reading response header from upstream
        java.net.SocketTimeoutException: Read timed out
        AxiosError: timeout of 5000ms exceeded
        timeout calling rates
        failed to connect: dial tcp 10.0.0.9:80: i/o timeout""",
    Signal.PROCESS_CRASH: """
        panic: runtime error: invalid memory address or nil pointer dereference
        server process (PID 77) was terminated by signal 11: Segmentation fault
        Unhandled exception. System.InvalidOperationException: Sequence contains no elements
        Exception in thread "main" java.lang.IllegalStateException: no config
        shop.service: Main process exited, code=exited, status=1/FAILURE""",
    Signal.QUEUE: """
        sending queue is full, dropping data
        java.util.concurrent.RejectedExecutionException: Task rejected""",
    Signal.UPSTREAM_ERROR: """
        could not get quote: rpc error: code = Internal desc = bad state
        "GET /cart HTTP/1.1" 502 157
        org.springframework.web.client.HttpServerErrorException: 500 null
        rates returned 500
        call to rates failed""",
    Signal.EXCEPTION: """
        java.lang.NullPointerException
        TypeError: Cannot read properties of undefined (reading 'id')
        http: panic serving 10.0.0.1:5511: runtime error: index out of range [3]""",
    Signal.RETRIES: """
        Retrying request in 2s
        attempt 2 of 5 failed""",
    Signal.ERROR_LOG: """
        "POST /pay HTTP/1.1" 500 31""",
    Signal.STARTUP: """
        database system is ready to accept connections
        Started ShopApplication in 4.21 seconds (process running for 4.9)
        Now listening on: http://[::]:7070
        starting grpc server at :3550""",
    Signal.SHUTDOWN: """
        Received SIGTERM scheduling shutdown...
        Commencing graceful shutdown. Waiting for active requests to complete
        Application is shutting down...
        signal 3 (SIGQUIT) received, shutting down
        received fast shutdown request""",
    None: """
        config: timeout=30s retries=3 max_connections=100 read_only=false
        connect_timeout: 5, readTimeout: 3000, deadlock_timeout = 1s
        batch done errors=0 timed_out=false rate_limited=0
        search took=4 "timed_out":false
        "GET /error.html HTTP/1.1" 200 503
        "GET /docs/permission_denied HTTP/1.1" 200 429
        GET /error.html 200
        finished with no errors, 0 timed out
        no deadlock detected
        [GC (Allocation Failure) 512K->128K(2048K), 0.002 secs]
        JAVA_OPTS: -XX:+HeapDumpOnOutOfMemoryError -XX:+ExitOnOutOfMemoryError
        Mapped "{[/error]}" onto BasicErrorController.error
        slow query log enabled
        LOG:  duration: 0.412 ms  statement: SELECT 1
        query returned 503 rows
        query returned 500 items
        worker exited with code 0
        rate limit set to 100 per second
        lastError: null
        sign-up refused: email address in use
        attribute 'total' is read-only
        database system is ready to accept read-only connections
        replica running in read-only mode
        Successfully authenticated as app with SCRAM-SHA-256
        Shutting down ExecutorService 'batch'
        starting job 12""",
}


def classify_line(message, level=None):
    return classify_messages(pl.Series([message]), pl.Series([level], dtype=pl.String)).item()


@pytest.mark.parametrize("signal", LINES_BY_SIGNAL, ids=str)
def test_vendor_message_is_classified_as_expected_signal(signal):
    lines = [line.strip() for line in LINES_BY_SIGNAL[signal].strip().splitlines()]
    signals = classify_messages(pl.Series(lines), pl.Series([None] * len(lines)))
    assert dict(zip(lines, signals, strict=True)) == dict.fromkeys(lines, signal)


@pytest.mark.parametrize(
    "signal",
    [signal for signal in LINES_BY_SIGNAL if signal in {*STORE_SIGNALS, *UNREACHABLE_SIGNALS, Signal.PORT_IN_USE}],
    ids=str,
)
def test_error_log_prefilter_accepts_each_vendor_message(signal):
    lines = [line.strip() for line in LINES_BY_SIGNAL[signal].strip().splitlines()]
    rows = [{"component": f"c{number}", "message": line} for number, line in enumerate(lines)]
    error_groups = group_error_logs(pl.DataFrame(rows, SCHEMAS[DataKind.LOGS]), "logs", {})
    assert sorted(group.line for group in error_groups) == sorted(lines)


def test_unrecognized_error_is_classified_as_error_log():
    assert [classify_line("ledger is off", level) for level in ("warning", "error", "fatal")] == [
        None,
        *["error_log"] * 2,
    ]


def test_error_line_is_not_classified_as_clean_startup_or_shutdown():
    assert classify_line("bad state, shutting down", "fatal") == Signal.ERROR_LOG


def test_long_trace_is_classified_by_final_exception_not_frames():
    frames = '\n  File "pool.py", line 3, in get\n    raise TimeoutError("timed out")' * 500
    assert classify_line(f"Traceback (most recent call last):{frames}\nKeyError: 'id'") == Signal.EXCEPTION
    assert classify_line(f"Traceback (most recent call last):{frames}\nMemoryError") == Signal.ALLOCATION_FAILURE


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.none() | st.text()))
def test_any_text_yields_at_most_one_signal_per_line(lines):
    signals = classify_messages(pl.Series(lines, dtype=pl.String), pl.Series([None] * len(lines)))
    assert len(signals) == len(lines)
    assert set(signals.drop_nulls()) <= set(Signal)
