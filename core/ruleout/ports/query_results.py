"""Merges query results. Agents and export share this code, so that an export replays to the same verdict."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.ports.tools import QueryResult, QueryStatus


def merge_results(kind: DataKind, results: Sequence[QueryResult]) -> QueryResult:
    table = results[0].table
    for next_table in (result.table for result in results[1:] if result.table.height):
        if kind is DataKind.LOGS:
            # Logs can contain identical rows, so drop only the rows that an earlier result contained.
            table = pl.concat(
                [table, next_table.join(table, next_table.columns, "anti", nulls_equal=True, maintain_order="left")]
            )
        else:
            table = pl.concat([table, next_table]).unique(maintain_order=True)
    problems = tuple(dict.fromkeys(problem for result in results for problem in result.problems))
    status = (QueryStatus.PARTIAL if problems else QueryStatus.FOUND) if table.height else results[0].ending
    source = ", ".join(dict.fromkeys(result.source for result in results if result.table.height)) or results[0].source
    return QueryResult(
        status, table, source, problems, tuple(citation for result in results for citation in result.citations)
    )


def merge_user_data(kind: DataKind, base_result: QueryResult, user_results: Sequence[QueryResult]) -> QueryResult:
    """Merge `user_results` into `base_result`. A pasted Kubernetes object replaces its earlier version."""
    supported_results = [
        result for result in (base_result, *user_results) if result.ending is not QueryStatus.UNSUPPORTED
    ]
    if len(supported_results) < 2:
        return next(iter(supported_results), base_result)
    merged_result = merge_results(kind, supported_results)
    if kind is DataKind.KUBERNETES:
        deduplicated_table = merged_result.table.unique(("kind", "namespace", "name"), keep="last", maintain_order=True)
        return replace(merged_result, table=deduplicated_table)
    return merged_result
