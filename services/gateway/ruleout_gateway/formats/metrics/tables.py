"""Parse metrics from a table in long format (one row per sample) or wide format (one column per series)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ruleout.model.incident import DataKind
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.metrics.series_labels import SeriesName, derive_series_names, parse_labels
from ruleout_gateway.formats.metrics.series_legends import has_metric_term, parse_legends
from ruleout_gateway.formats.tabular.columns import build_missing_columns_error, normalize_header
from ruleout_gateway.formats.tabular.quantities import is_blank
from ruleout_gateway.formats.tabular.raw_table import RawTable

_NON_SERIES_HEADERS = {"", "date", "time", "timestamp", "index", "unnamed0", "indexlevel0"}
_NUMERIC_LABEL_HEADERS = {"le", "quantile", "code", "status", "statuscode"}
_SAMPLE_CELL_COUNT = 50
_NUMERIC_PATTERN = r"^\s*[-+(\u2212$€£]?(?:[0-9][0-9.,'\s]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?\s*[\p{L}%/ )-]*$"


def build_metrics_table(raw_table: RawTable, column_indexes: dict[str, int]) -> pl.DataFrame:
    if "metric" in column_indexes and "value" in column_indexes:
        return _parse_long_format(raw_table, column_indexes)
    if "metric" in column_indexes and normalize_header(raw_table.headers[column_indexes["metric"]]) != "name":
        raise build_missing_columns_error(["value"], raw_table.headers)
    return _parse_wide_format(raw_table, column_indexes)


def build_name_columns(
    names: Sequence[SeriesName], series_indexes: NDArray[np.uint32] | pl.Series, file: InputFile
) -> pl.DataFrame:
    """Return the component, metric and instance of each sample, given its index into `names` in `series_indexes`."""
    if (file.kind_from_name or has_metric_term(file.title)) and names and not any(name.component for name in names):
        raise FileError(
            f"does not say which component {quote_value(names[0].metric)} belongs to; add the column 'component' "
            "or a label such as service, or name the file after the component"
        )
    rows = [(name.component or file.title, name.metric, name.instance) for name in names]
    return pl.DataFrame(rows, schema=dict.fromkeys(SeriesName._fields, pl.Categorical), orient="row")[series_indexes]


def _parse_long_format(raw_table: RawTable, column_indexes: dict[str, int]) -> pl.DataFrame:
    names = {
        column: raw_table.parse_names(column_indexes[column])
        for column in SeriesName._fields
        if column in column_indexes
    }
    table = pl.DataFrame({"time": raw_table.parse_times(column_indexes["time"]), **names})
    extra_indexes = {
        header: index
        for index, header in enumerate(raw_table.headers)
        if index not in column_indexes.values() and header
    }
    if "component" not in column_indexes:
        table = table.select("time").hstack(_derive_names_from_labels(raw_table, names, extra_indexes))
    elif extra_indexes and _has_duplicate_rows(table):
        # An extra column is a label if samples would collide without it; otherwise it is ignored.
        labels = [
            header for header, index in extra_indexes.items() if _is_label_column(table, raw_table.columns[index])
        ]
        label_pairs = [
            pl.format('{}="{}"', pl.lit(header), pl.lit(raw_table.parse_names(extra_indexes[header])))
            for header in sorted(labels)
        ]
        if label_pairs:
            label_text = pl.concat_str(label_pairs, separator=",", ignore_nulls=True)
            labeled_metric = pl.format("{}{{{}}}", "metric", label_text).str.strip_suffix("{}")
            table = table.with_columns(metric=labeled_metric)
    table = table.hstack(
        [raw_table.parse_numbers(raw_table.columns[column_indexes["value"]], table["metric"]).alias("value")]
    )
    return raw_table.drop_incomplete_rows(
        table, {name: column_indexes[name] for name in ("time", "component", "metric") if name in column_indexes}
    )


def _has_duplicate_rows(table: pl.DataFrame) -> bool:
    return table.hash_rows().n_unique() < table.height


def _is_label_column(table: pl.DataFrame, column: pl.Series) -> bool:
    """Return whether `column` separates the samples of `table` into series.

    A column that differs in most rows is data, not a label.
    """
    distinct_count = table.with_columns(label=column).hash_rows().n_unique()
    return distinct_count > table.hash_rows().n_unique() and column.drop_nulls().n_unique() <= max(2, table.height // 2)


def _derive_names_from_labels(
    raw_table: RawTable, names: dict[str, pl.Series], extra_indexes: dict[str, int]
) -> pl.DataFrame:
    """Derive series names from the metric name or the extra columns of a table that has no component column."""
    labels = pl.DataFrame(
        {header.lower(): raw_table.parse_names(index) for header, index in extra_indexes.items()} | names
    )
    distinct_rows, series_indexes = _deduplicate_rows(labels)
    rows = distinct_rows.rows(named=True)
    metrics = [row.pop("metric") or "" for row in rows]
    series_names = derive_series_names(
        [(parse_labels(metric) or {"__name__": metric}) | row for metric, row in zip(metrics, rows, strict=True)],
        raw_table.file.title,
    )
    if not any(name.component for name in series_names):
        # Grafana's "series to rows" puts legends here. A plain `db_connections` must not be parsed as one.
        if rows and raw_table.file.kind_from_name and "series" not in map(normalize_header, raw_table.headers):
            raise build_missing_columns_error(["component"], raw_table.headers)
        series_names = parse_legends(metrics, raw_table.file.title)
    return build_name_columns(series_names, series_indexes, raw_table.file)


def _deduplicate_rows(labels: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Return the distinct rows of `labels`, and each row's index among them."""
    hashes = labels.hash_rows()
    first_indexes = hashes.arg_unique()
    group_indexes = pl.int_range(len(first_indexes), dtype=pl.UInt32, eager=True)
    return labels[first_indexes], hashes.replace_strict(
        hashes.gather(first_indexes), group_indexes, return_dtype=pl.UInt32
    )


def _parse_wide_format(raw_table: RawTable, column_indexes: dict[str, int]) -> pl.DataFrame:
    """Parse a table with one column per series, or with one column per metric and further label columns."""
    candidate_indexes = [
        index
        for index, header in enumerate(raw_table.headers)
        if normalize_header(header) not in _NON_SERIES_HEADERS or "{" in header
    ]
    candidate_indexes = [index for index in candidate_indexes if index != column_indexes["time"]]
    value_indexes = [
        index
        for index in candidate_indexes
        if normalize_header(raw_table.headers[index]) not in _NUMERIC_LABEL_HEADERS
        and _is_numeric_column(raw_table.columns[index])
    ]
    labels = {
        raw_table.headers[index].lower(): raw_table.parse_names(index)
        for index in sorted({*candidate_indexes} - {*value_indexes})
    }
    headers = [raw_table.headers[index] for index in value_indexes]
    if "value" in column_indexes and raw_table.file.kind_from_name and len(value_indexes) == 1:
        raise build_missing_columns_error(["metric"], raw_table.headers)
    if not value_indexes:
        raise build_missing_columns_error(["value"], raw_table.headers)
    limits.check_row_count(raw_table.height * len(value_indexes), DataKind.METRICS)

    names, group_indexes = _derive_series_names(raw_table, column_indexes, headers, labels)
    row_indexes = np.tile(np.arange(raw_table.height, dtype=np.uint32), len(value_indexes))
    series_indexes = group_indexes[row_indexes] * len(value_indexes) + np.repeat(
        np.arange(len(value_indexes), dtype=np.uint32), raw_table.height
    )
    table = build_name_columns(names, series_indexes, raw_table.file)
    is_numeric = all(raw_table.columns[index].dtype.is_numeric() for index in value_indexes)
    cells = pl.concat(
        [raw_table.columns[index].cast(pl.Float64 if is_numeric else pl.String) for index in value_indexes]
    )
    times = pl.DataFrame(
        {
            "time": raw_table.parse_times(column_indexes["time"]),
            "first": raw_table.columns[value_indexes[0]].cast(pl.String),
        }
    )
    raw_table.drop_incomplete_rows(times, {"time": column_indexes["time"]})
    table = table.with_columns(
        time=times["time"].gather(row_indexes), value=raw_table.parse_numbers(cells, table["metric"])
    )
    return table.drop_nulls("time")


def _derive_series_names(
    raw_table: RawTable, column_indexes: dict[str, int], headers: list[str], labels: dict[str, pl.Series]
) -> tuple[list[SeriesName], NDArray[np.uint32]]:
    """Return a series name for each value column in each group of rows, and the group index of each row."""
    title = raw_table.file.title
    if "component" in column_indexes and raw_table.headers[column_indexes["component"]].lower() in labels:
        labels["component"] = labels.pop(raw_table.headers[column_indexes["component"]].lower())
    if labels:
        distinct_rows, group_indexes = _deduplicate_rows(pl.DataFrame(labels))
        metrics = [title if normalize_header(header) == "value" else header for header in headers]
        names = derive_series_names(
            [row | {"__name__": metric} for row in distinct_rows.rows(named=True) for metric in metrics], title
        )
        if any(name.component for name in names):
            return names, group_indexes.to_numpy()
    names = parse_legends([title if normalize_header(header) == "value" else header for header in headers], title)
    # Replicas often share one legend.
    occurrence_counts: Counter[SeriesName] = Counter()
    duplicate_names = {name for name, count in Counter(names).items() if count > 1}
    for index, name in enumerate(names):
        if name in duplicate_names:
            occurrence_counts[name] += 1
            names[index] = name._replace(
                instance=f"{name.instance or name.component or title} #{occurrence_counts[name]}"
            )
    return names, np.zeros(raw_table.height, dtype=np.uint32)


def _is_numeric_column(cells: pl.Series) -> bool:
    if cells.dtype.is_numeric():
        return True
    sample = cells.drop_nulls().head(_SAMPLE_CELL_COUNT).cast(pl.String)
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return True
    sample = sample.filter(~is_blank(sample))
    is_ip_address = sample.str.contains(r"^[0-9]+(?:\.[0-9]{1,3}){3}$") & ~sample.str.contains(
        r"^[0-9]+(?:\.[0-9]{3})+$"
    )
    return not is_ip_address.any() and 2 * sample.str.contains(_NUMERIC_PATTERN).sum() >= len(sample)
