"""A slow-query log is compared with its own baseline."""

import json
from datetime import timedelta

import pytest

from tests.support.log_analysis import ALERT_TIME, analyze_log


def format_postgresql_record(time, table, key, milliseconds):
    return (
        f"{time:%Y-%m-%d %H:%M:%S}.571 UTC [22] shop@shop LOG:  duration: {milliseconds}.000 ms  "
        f"execute <unnamed>: SELECT id\n\tFROM {table} WHERE code = '{key}'"
    )


def format_mariadb_record(time, table, key, milliseconds):
    return (
        "# User@Host: shop[shop] @ localhost [127.0.0.1]\n"
        f"# Query_time: {milliseconds / 1000:.6f}  Lock_time: 0.000002 Rows_sent: 1  Rows_examined: 90000\n"
        f"use shop;\nSET timestamp={time.timestamp():.0f};\nSELECT id\nFROM {table} WHERE code = '{key}';"
    )


def format_mysql_record(time, *arguments):
    return f"# Time: {time:%Y-%m-%dT%H:%M:%S}.000000Z\n{format_mariadb_record(time, *arguments)}"


def format_mongodb_record(time, table, key, milliseconds):
    command = {"find": table, "filter": {"code": key}, "lsid": {"id": "1"}, "$db": "shop"}
    attributes = {"ns": f"shop.{table}", "command": command, "planSummary": "COLLSCAN", "durationMillis": milliseconds}
    record = {"t": {"$date": time.isoformat()}, "s": "I", "c": "COMMAND", "msg": "Slow query", "attr": attributes}
    return json.dumps(record, separators=(",", ":"))


FINGERPRINTS = {
    format_postgresql_record: "SELECT id FROM orders WHERE code = ?",
    format_mysql_record: "SELECT id FROM orders WHERE code = ?",
    format_mariadb_record: "SELECT id FROM orders WHERE code = ?",
    format_mongodb_record: '{"find":"orders","filter":{"code":?}',
}


def measure_executions(format_record, executions):
    """Return the slow-query measurements of `executions` and a report that is always slow."""
    executions = [*executions, *((seconds, "reports", 800) for seconds in range(-1800, 120, 20))]
    text = "\n".join(
        format_record(ALERT_TIME + timedelta(seconds=seconds), table, f"k{seconds}", milliseconds)
        for seconds, table, milliseconds in sorted(executions)
    )
    return [measurement for measurement in analyze_log(text) if "slow-query log" in measurement.query]


@pytest.mark.parametrize("format_record", FINGERPRINTS)
def test_new_slow_statement_is_quoted(format_record):
    executions = [(seconds, "orders", 900 if seconds == 10 else 300) for seconds in range(-60, 120, 2)]
    [measurement] = measure_executions(format_record, executions)
    assert measurement.anomaly_score > 0.8
    assert f"“{FINGERPRINTS[format_record]}” takes 300 ms" in measurement.summary
    assert "orders" in measurement.quote and "k10" in measurement.quote


@pytest.mark.parametrize("format_record", FINGERPRINTS)
def test_usual_slow_statement_is_not_measured(format_record):
    assert not measure_executions(format_record, [])


def test_slowdown_at_a_constant_rate_is_anomalous():
    executions = [(seconds, "orders", 900 if seconds >= -60 else 120) for seconds in range(-1800, 120, 5)]
    [measurement] = measure_executions(format_postgresql_record, executions)
    assert measurement.anomaly_score > 0.8
    assert "FROM orders" in measurement.summary


def test_more_fast_statements_are_not_measured():
    assert not measure_executions(format_postgresql_record, [(seconds, "orders", 2) for seconds in range(-60, 120)])


def test_single_stall_is_not_measured():
    assert not measure_executions(format_postgresql_record, [(-20, "orders", 400)] * 30)
