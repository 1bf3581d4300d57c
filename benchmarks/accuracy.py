"""Measure accuracy through the real services, with leave-one-source-out cross-validation.

python -m benchmarks.accuracy SOURCE...   where SOURCE is a comma-separated list of suites from one origin
"""

import asyncio
import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ruleout.model.evaluation import CaseResult
from ruleout.model.hypothesis import ScoreTerm
from ruleout_cli.evaluation.replay import ReplayResult, replay_suites
from ruleout_cli.evaluation.suites import Suite, read_suite
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.training.fitting import PRIOR_WEIGHTS, fit_weights
from ruleout_scorer.training.metrics import compute_metrics

CHECK_TERMS = (
    ScoreTerm.REFUTED,
    ScoreTerm.COMPONENT_CHECKS_FAILED,
    ScoreTerm.MECHANISM_CHECKS_FAILED,
    ScoreTerm.CORROBORATED,
)
COLUMNS = (
    "cases",
    "top1",
    "top3",
    "joint",
    "sure",
    "sure_and_right",
    "calibration_error",
    "quiet_sure",
    "quiet_root_cause",
)


def run_replays(suites: Sequence[Suite], weights: Weights) -> list[ReplayResult]:
    async def collect_replays() -> list[ReplayResult]:
        return [item async for item in replay_suites(suites, weights)]

    replays = asyncio.run(collect_replays())
    if errors := [item.error for item in replays if item.error]:
        sys.exit(f"{len(errors)} cases gave no verdict; the first: {errors[0]}")
    return replays


def has_telemetry(suite: Suite) -> bool:
    """Return whether `suite` has faults with a known alert time, as opposed to snapshots or false alarms."""
    return (
        any(label.component for label, _ in suite.cases)
        and read_incident(suite.cases[0][1]).incident.started_at is not None
    )


def copy_with_late_alerts(suite: Suite, temp_directory: Path) -> Suite:
    """Copy `suite` to `temp_directory`, with each alert moved halfway to the end of the table that ends first."""
    cases = []
    for label, path in suite.cases:
        incident_data, case_directory = read_incident(path), temp_directory / suite.name / label.case
        shutil.copytree(path, case_directory, copy_function=shutil.copyfile)
        case_directory.chmod(0o700)
        timed_tables = [table for kind, table in incident_data.tables.items() if kind in ("metrics", "spans", "logs")]
        end = min(table.select(pl.col("time").max()).item() for table in timed_tables)
        alert_time = incident_data.incident.started_at
        late_incident = incident_data.incident.model_copy(update={"started_at": alert_time + (end - alert_time) / 2})
        (case_directory / "incident.json").write_text(json.dumps(late_incident.model_dump(mode="json")))
        cases.append((label, case_directory))
    return Suite(suite.name, cases)


def copy_with_metrics_only(suite: Suite, temp_directory: Path) -> Suite:
    """Copy `suite` to `temp_directory` without logs, traces or call graph, as with only a metrics store."""
    cases = []
    for label, path in suite.cases:
        case_directory = temp_directory / "metrics" / suite.name / label.case
        case_directory.mkdir(parents=True)
        for file in (*path.glob("incident.*"), *path.glob("metrics.*")):
            shutil.copyfile(file, case_directory / file.name)
        cases.append((label, case_directory))
    return Suite(suite.name, cases)


def print_report(title: str, cases: Sequence[CaseResult], pooled_suites: Sequence[str]) -> None:
    print(f"\n{title}\n{'':22}", *(f"{column[:11]:>11}" for column in COLUMNS))
    groups = {name: [name] for name in sorted({case.suite for case in cases})} | {"telemetry faults": pooled_suites}
    for name, members in groups.items():
        values = compute_metrics([case for case in cases if case.suite in members]).model_dump()
        print(
            f"{name:22}",
            *(f"{'-' if values[column] is None else round(values[column], 3):>11}" for column in COLUMNS),
            flush=True,
        )


def main(arguments: Sequence[str]) -> None:
    sources = [[read_suite(Path(path)) for path in argument.split(",")] for argument in arguments]
    examples = [[item.example for item in run_replays(source, PRIOR_WEIGHTS)] for source in sources]
    pooled_suites = [
        suite.name for source in sources for suite in source if has_telemetry(suite) and suite.name != "lab"
    ]
    titles = ("Each source left out", "Alerts late", "Metrics alone", "Checks switched off")
    runs: dict[str, list[CaseResult]] = {title: [] for title in titles}
    with TemporaryDirectory() as temp_directory:
        for held_out_index, source in enumerate(sources):
            training_examples = [
                example
                for number, source_examples in enumerate(examples)
                if number != held_out_index
                for example in source_examples
            ]
            weights = fit_weights(training_examples)
            alerted_suites = [suite for suite in source if suite.name in pooled_suites]
            late_suites = [copy_with_late_alerts(suite, Path(temp_directory)) for suite in alerted_suites]
            metrics_suites = [copy_with_metrics_only(suite, Path(temp_directory)) for suite in alerted_suites]
            variants = (
                (source, weights),
                (late_suites, weights),
                (metrics_suites, weights),
                (alerted_suites, fit_weights(training_examples, CHECK_TERMS)),
            )
            for case_results, variant in zip(runs.values(), variants, strict=True):
                case_results += [item.case_result for item in run_replays(*variant)]
    for title, case_results in runs.items():
        print_report(title, case_results, pooled_suites)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
