"""Merge and redact the results of sources. All live data leaves the gateway through this module."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import polars as pl

from ruleout.model.evidence import Citation
from ruleout.model.incident import DataKind
from ruleout.ports.tools import EARLIER_LABEL, QueryResult, QueryStatus, ToolResult
from ruleout.redaction import MASK, redact
from ruleout.tables import create_empty_table
from ruleout_gateway.formats.input_file import FileError
from ruleout_gateway.formats.kubernetes.redaction import ObjectRedactor
from ruleout_gateway.formats.message_text import sanitize_line
from ruleout_gateway.formats.normalization import cast_to_schema, merge_tables, redact_table
from ruleout_gateway.formats.yaml_documents import load_documents
from ruleout_gateway.sources.base.credentials import CredentialMasker
from ruleout_gateway.sources.base.query_context import QueryContext

MAX_TOOL_RESULT_LENGTH = 64_000
_KUBERNETES_YAML_PATTERN = re.compile(r"(?m)^(?:- )?apiVersion: ")


class ResultAssembler:
    def __init__(self, credentials: Sequence[str]) -> None:
        self._masker = CredentialMasker(credentials)

    def build_query_result(
        self, kind: DataKind, contexts: Sequence[QueryContext], warnings: Sequence[str] = ()
    ) -> QueryResult:
        parts = [
            cast_to_schema(_add_earlier_label(table, context), kind)
            for context in contexts
            for table in context.tables
            if table.height
        ]
        table = (
            self._mask_credentials(redact_table(merge_tables(parts, kind), kind)) if parts else create_empty_table(kind)
        )
        problems = self.collect_problems(contexts, warnings)
        source_names = [context.source for context in contexts if any(map(len, context.tables))] or [
            context.source for context in contexts
        ]
        citations = tuple(self._redact_citation(citation) for context in contexts for citation in context.citations)
        status = _determine_status(bool(table.height), contexts, problems)
        return QueryResult(
            status,
            table,
            ", ".join(source_names),
            problems,
            tuple(sorted(citations, key=lambda citation: citation.query)),
            tuple(metric for context in contexts for metric in context.ignored_metrics),
        )

    def build_tool_result(self, context: QueryContext, text: str | None, default_query: str) -> ToolResult:
        redacted_text = self._masker.mask_text(_redact_tool_output(text or ""))
        if len(redacted_text) > MAX_TOOL_RESULT_LENGTH:
            context.warnings.append(
                f"the answer was cut from {len(redacted_text):,} characters to {MAX_TOOL_RESULT_LENGTH:,}"
            )
        problems = self.collect_problems([context])
        return ToolResult(
            ending=_determine_status(redacted_text.strip() not in ("", "[]", "{}", "null"), [context], problems),
            text=redacted_text[:MAX_TOOL_RESULT_LENGTH],
            citation=self._redact_citation(
                next(iter(context.citations), Citation(source=context.source, query=default_query))
            ),
            problems=problems,
        )

    def collect_problems(self, contexts: Sequence[QueryContext], warnings: Sequence[str] = ()) -> tuple[str, ...]:
        messages = (*warnings, *(problem for context in contexts for problem in context.list_problems()))
        return tuple(sanitize_line(self._masker.mask_text(problem)) for problem in messages)

    def _redact_citation(self, citation: Citation) -> Citation:
        query = redact(self._masker.mask_text(citation.query))
        # The link contains the query in an encoded form that redaction cannot match.
        return citation if query == citation.query else citation.model_copy(update={"query": query, "link": None})

    def _mask_credentials(self, table: pl.DataFrame) -> pl.DataFrame:
        credentials = self._masker.credentials
        columns = [name for name in ("message", "summary", "object") if name in table] if credentials else []
        masks = [MASK] * len(credentials)
        return table.with_columns(pl.col(name).str.replace_many(credentials, masks, leftmost=True) for name in columns)


def _add_earlier_label(table: pl.DataFrame, context: QueryContext) -> pl.DataFrame:
    """Add the `EARLIER_LABEL` label to each metric name if `context` queried an earlier day."""
    if not context.time_shift or "metric" not in table:
        return table
    name = pl.col("metric").cast(pl.String)
    label_prefix = pl.when(name.str.ends_with("}")).then(name.str.strip_suffix("}") + ",").otherwise(name + "{")
    return table.with_columns(metric=label_prefix + f'{EARLIER_LABEL}="{context.time_shift.days}d"}}')


def _determine_status(has_data: bool, contexts: Sequence[QueryContext], problems: Sequence[str]) -> QueryStatus:
    failure_statuses = {error.query_status for context in contexts for _, error in context.failures}
    if has_data:
        return QueryStatus.PARTIAL if problems else QueryStatus.FOUND
    if failure_statuses:
        return QueryStatus.DENIED if failure_statuses == {QueryStatus.DENIED} else QueryStatus.FAILED
    return QueryStatus.EMPTY if contexts else QueryStatus.FAILED if problems else QueryStatus.UNSUPPORTED


def _redact_tool_output(text: str) -> str:
    """Redact `text`. JSON and Kubernetes YAML are redacted structurally, since a key can mark its value as secret."""
    with suppress(msgspec.DecodeError, FileError, RecursionError):
        document = list(load_documents(text)) if _KUBERNETES_YAML_PATTERN.search(text) else msgspec.json.decode(text)
        return msgspec.json.encode(ObjectRedactor().redact_value(document, "data")).decode()
    return redact(text)
