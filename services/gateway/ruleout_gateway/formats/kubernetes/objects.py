"""Convert kubectl output to a table of Kubernetes objects."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import polars as pl

from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.kubernetes.redaction import ObjectRedactor
from ruleout_gateway.formats.message_text import format_count


def build_objects_table(documents: Iterable[Any], file: InputFile, redactor: ObjectRedactor) -> pl.DataFrame:
    """Return one redacted row per object in `documents`, each of which is an object or a list of objects."""
    rows: list[tuple[str, str | None, str, str]] = []
    errors = []
    skipped_count = 0
    for item in _iter_items(documents, {}):
        kind, metadata = (item.get("kind"), item.get("metadata")) if isinstance(item, dict) else (None, None)
        if kind == "Status":
            errors.append(f"holds the API server's refusal {quote_value(item.get('message'))}")
        elif kind and isinstance(kind, str) and isinstance(metadata, dict):
            limits.check_row_count(len(rows) + 1, DataKind.KUBERNETES)
            redacted_item = redactor.redact_value(item)
            namespace, name = redacted_item["metadata"].get("namespace"), redacted_item["metadata"].get("name")
            rows.append(
                (
                    kind,
                    str(namespace) if namespace else None,
                    str(name or ""),
                    msgspec.json.encode(redacted_item).decode(),
                )
            )
        else:
            skipped_count += 1
    if skipped_count:
        errors.append(f"{format_count(skipped_count, 'item')} left out for having no kind or metadata")
    if errors and not rows:
        raise FileError(errors[0])
    for error in errors:
        file.add_problem(error)
    return pl.DataFrame(rows, schema=SCHEMAS[DataKind.KUBERNETES], orient="row")


def _iter_items(documents: Iterable[Any], default_fields: dict[str, Any]) -> Iterator[Any]:
    for document in documents:
        if isinstance(document, list):
            yield from _iter_items(document, default_fields)
        elif isinstance(document, dict) and "items" in document and str(document.get("kind", "List")).endswith("List"):
            # The items of a PodList, unlike those of a List, do not repeat their kind.
            kind = str(document.get("kind", "")).removesuffix("List")
            item_defaults = {"apiVersion": document.get("apiVersion"), "kind": kind} if kind else {}
            yield from _iter_items([document["items"]], item_defaults)
        elif document is not None:
            yield default_fields | document if default_fields and isinstance(document, dict) else document
