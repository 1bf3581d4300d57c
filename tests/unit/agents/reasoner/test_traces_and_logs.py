import pytest

from tests.support.incident_builder import CALLS, IncidentBuilder, run_investigation


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"own_ms": {"cart": 200}}, ("cart", "slow_code")),
        ({"transit_ms": {"cart": 200}}, ("cart", "network_delay")),
        ({"transit_ms": {"rates": 200}}, ("rates", "network_delay")),
        ({"failing": ("index",)}, ("index", "code_error")),
    ],
)
def test_spans_alone_yield_call_graph_and_root_cause(investigate, fault, expected):
    builder = IncidentBuilder(topology=False)
    builder.add_traces(**fault)
    assert investigate(builder, metrics=False).root_cause.key == expected


@pytest.mark.parametrize("operation", ["shop.Rates/Quote", "shop.Pricing/Quote"])
def test_callee_without_spans_is_not_counted_as_caller_self_time(investigate, operation):
    builder = IncidentBuilder(topology=False, delays={"rates": 300})
    builder.add_traces(own_ms={"rates": 300})
    new_operations = {"call rates": operation}
    builder.spans = [
        (*span[:2], new_operations.get(span[2], span[2]), *span[3:]) for span in builder.spans if span[1] != "rates"
    ]
    assert investigate(builder).root_cause.component == "rates"


def test_truncated_traces_reveal_fault_without_metric_change(investigate):
    builder = IncidentBuilder((*CALLS, ("orders", "stock"), ("orders", "billing"), ("search", "stock")))
    builder.add_traces(stops_after={"orders": "stock"})
    assert investigate(builder).root_cause.key == ("orders", "code_error")


def test_traces_truncated_after_same_callee_identify_that_callee(investigate):
    builder = IncidentBuilder((("web", "a"), ("web", "b"), ("a", "stock"), ("a", "x"), ("b", "stock"), ("b", "y")))
    builder.add_traces(stops_after={"a": "stock", "b": "stock"})
    assert investigate(builder).suspects[0].key == ("stock", "code_error")


def test_truncated_log_sequences_reveal_fault(investigate):
    builder = IncidentBuilder()
    for second in range(-180, 90, 2):
        for component in ("cart", "search"):
            steps = ["opened the basket", "priced the items", "saved the total"]
            for index, step in enumerate(steps[:2] if second >= 0 and component == "cart" else steps):
                builder.add_logs(component, step, [second + index / 100], "info", f"{component}{second}")
    assert investigate(builder).root_cause.key == ("cart", "code_error")


def test_new_exception_outranks_preexisting_exception(investigate):
    builder = IncidentBuilder()
    builder.add_routine_logs("cart", "search")
    builder.add_logs("search", "java.lang.IllegalArgumentException: bad query {n}", range(-900, 300, 2))
    builder.add_logs("cart", "java.lang.NullPointerException: basket {n} is null", range(0, 300, 10))

    result = investigate(builder)

    assert result.root_cause.key == ("cart", "code_error")
    assert "NullPointerException" in result.root_cause.detail


def investigate_log_file(tmp_path, lines):
    path = tmp_path / "ledger.log"
    path.write_text("\n".join(lines) + "\n")
    return run_investigation(path, tmp_path / "data")


def format_log_line(number, text, per_second=100):
    second = number // per_second
    return f"2026-03-12T10:{second // 60:02}:{second % 60:02}.{number % per_second:03}Z {text}"


def test_three_fatal_lines_among_200_000_are_all_cited(tmp_path):
    lines = [format_log_line(n, f"INFO served item {n} in {n % 17} ms") for n in range(200_000)]
    fatal_messages = ["cannot allocate memory for block table", "checkpoint 7 is corrupt", "giving up on shard north"]
    lines[100_000:100_003] = [format_log_line(100_000 + n, f"FATAL {text}") for n, text in enumerate(fatal_messages)]
    lines[50_000] = format_log_line(50_000, "INFO payload " + "x" * 2_000_000)

    result = investigate_log_file(tmp_path, lines)

    quotes = "\n".join(item.quote or "" for item in result.evidence)
    assert all(text in quotes for text in fatal_messages)
    assert result.root_cause.component == "ledger"
    assert len(result.model_dump_json()) < 50_000


def test_log_without_timestamps_adds_no_baseline_penalty(tmp_path):
    result = investigate_log_file(
        tmp_path, ["INFO served item 3"] * 50 + ["FATAL java.lang.OutOfMemoryError: Java heap space"]
    )
    assert result.root_cause.key == ("ledger", "oom_kill")
    assert [penalty.gap for penalty in result.penalties] == ["no_baseline"]


@pytest.mark.parametrize(
    ("last_line", "expected_kinds"), [("INFO served item 9", ["unclean_stop"]), ("INFO Shutting down gracefully", [])]
)
def test_restart_without_clean_shutdown_adds_penalty(tmp_path, last_line, expected_kinds):
    run_lines = ["INFO Server started on port 8080", *(f"INFO served item {n}" for n in range(100))]
    texts = [*run_lines, *run_lines[1:], "FATAL java.lang.OutOfMemoryError: Java heap space", last_line, *run_lines]
    result = investigate_log_file(tmp_path, [format_log_line(n, text, 1) for n, text in enumerate(texts)])
    assert [penalty.gap for penalty in result.penalties] == expected_kinds


def test_gap_in_steady_log_adds_penalty(tmp_path):
    lines = [format_log_line(n, f"INFO served item {n}", 1) for n in (*range(300), *range(900, 1200))]
    result = investigate_log_file(tmp_path, [*lines, format_log_line(1200, "FATAL No space left on device", 1)])
    assert result.root_cause.key == ("ledger", "disk_pressure")
    assert [penalty.gap for penalty in result.penalties] == ["data_gap"]


def test_single_log_suspects_unreachable_address_not_documentation_url(tmp_path):
    connection_error = (
        "ERROR Call to vault-3:9000 failed: Connection refused; for more details see: http://wiki.example.org/Refused"
    )
    texts = ["INFO served item 3"] * 300 + [connection_error, "ERROR could not save item 4"] * 100
    result = investigate_log_file(tmp_path, [format_log_line(n, text, 1) for n, text in enumerate(texts)])
    assert result.suspects[0].key == ("vault-3", "dependency_down")
    assert "wiki.example.org" not in {suspect.component for suspect in result.suspects}
