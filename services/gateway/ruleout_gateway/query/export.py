"""Export an investigation's data as an incident directory."""

import json
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from ruleout.model.evidence import is_input_warning
from ruleout.model.incident import DataKind, Incident, build_analysis_id
from ruleout.model.verdict import Result
from ruleout.ports.query_results import merge_results, merge_user_data
from ruleout.ports.tools import QueryResult, QueryStatus
from ruleout.tables import create_empty_table
from ruleout_gateway.query.result_store import QueryResultStore
from ruleout_gateway.query.snapshots import SnapshotStore, build_pasted_snapshot_name

_CSV_KINDS = (DataKind.TOPOLOGY, DataKind.CHANGES)


async def load_query_results(
    result: Result, result_store: QueryResultStore, snapshots: SnapshotStore
) -> dict[DataKind, QueryResult]:
    query_results = await _load_base_results(build_analysis_id(result.id, result.reanalysis), result_store, snapshots)
    pasted_snapshots = [
        build_pasted_snapshot_name(result.id, action.id) for action in result.acts if action.act == "supply"
    ]
    for kind in DataKind if pasted_snapshots else ():
        base_result = query_results.get(kind) or QueryResult(QueryStatus.UNSUPPORTED, create_empty_table(kind), "")
        query_results[kind] = merge_user_data(
            kind, base_result, [await snapshots.load_result(name, kind) for name in pasted_snapshots]
        )
    return query_results


async def _load_base_results(
    investigation_id: str, result_store: QueryResultStore, snapshots: SnapshotStore
) -> dict[DataKind, QueryResult]:
    """Return the stored results of live sources, or the file snapshot if there are none."""
    live_results = await result_store.list_results(investigation_id)
    if not live_results:
        return {kind: await snapshots.load_result(investigation_id, kind) for kind in DataKind}
    kinds = dict.fromkeys(kind for kind, _ in live_results)
    return {
        kind: merge_results(kind, [query_result for result_kind, query_result in live_results if result_kind is kind])
        for kind in kinds
    }


def write_incident_directory(
    output_directory: Path, incident: Incident, query_results: Mapping[DataKind, QueryResult]
) -> None:
    """Write the tables and `incident.json` to `output_directory`.

    Blind spots are included, so that a replay is no more confident than the investigation was.
    """
    for kind, query_result in query_results.items():
        if query_result.table.height:
            _write_table(output_directory, kind, query_result.table)
    blind_spots = {
        kind: problems
        for kind, query_result in query_results.items()
        if query_result.ending is not QueryStatus.UNSUPPORTED
        and (problems := [problem for problem in query_result.problems if not is_input_warning(problem)])
    }
    document = incident.model_dump(mode="json") | ({"blind_spots": blind_spots} if blind_spots else {})
    (output_directory / "incident.json").write_text(json.dumps(document, indent=2) + "\n")


def _write_table(output_directory: Path, kind: DataKind, table: pl.DataFrame) -> None:
    if kind is DataKind.KUBERNETES:
        items = ",\n".join(table["object"])
        (output_directory / "kubernetes.json").write_text(
            f'{{"apiVersion": "v1", "kind": "List", "items": [\n{items}\n]}}\n', "utf-8"
        )
    elif kind in _CSV_KINDS:
        escaped_table = table.with_columns(_escape_csv_cells(pl.col(pl.String)))
        escaped_table.write_csv(output_directory / f"{kind}.csv", quote_style="never")
    else:
        table.write_parquet(output_directory / f"{kind}.parquet")


def _escape_csv_cells(cells: pl.Expr) -> pl.Expr:
    """Quote and escape `cells`, so that a spreadsheet reads each as one text cell."""
    # A leading space stops spreadsheets from evaluating a cell as a formula. The parser strips it again.
    cells = cells.str.replace(r"^([=+@\t\r-])", " ${1}").str.replace_all('"', '""', literal=True)
    # Spreadsheets also split at semicolons and tabs, which would turn `a;=1+2` into a formula.
    return cells.str.replace(r'(?s)^(.*[,;"\t\r\n].*|)$', '"${1}"')
