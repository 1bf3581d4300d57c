"""Parse the response of a Prometheus `query_range` or `query` request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
import polars as pl

from ruleout.model.incident import DataKind
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.json_documents import decode_documents
from ruleout_gateway.formats.metrics.promql.builder import is_valid_metric_name
from ruleout_gateway.formats.metrics.promql.evaluator import LabelSet, RawSeries
from ruleout_gateway.formats.metrics.promql.functions import FloatArray
from ruleout_gateway.formats.metrics.raw_series import apply_packs
from ruleout_gateway.formats.metrics.series_labels import Labels, SeriesName, derive_series_names
from ruleout_gateway.formats.metrics.tables import build_name_columns
from ruleout_gateway.formats.metrics.target_facts import describe_targets
from ruleout_gateway.formats.timestamps import parse_time_column

SeriesNamer = Callable[[Sequence[Labels], str], Sequence[SeriesName]]
_Sample = tuple[float, str | float | None]


class _Histogram(msgspec.Struct):
    count: float
    sum: float


class _Series(msgspec.Struct):
    metric: dict[str, str] = {}
    values: msgspec.Raw = msgspec.Raw(b"[]")
    """Decoded one series at a time, since all samples as Python objects would exhaust memory."""
    value: _Sample | None = None
    histograms: list[tuple[float, _Histogram]] = []


class _Response(msgspec.Struct, rename="camel"):
    """A whole response, its `data`, or one series of its `result`. Users save any of the three."""

    data: "_Response | None" = None
    result_type: str = "matrix"
    result: list[_Series] = []
    metric: dict[str, str] | None = None
    values: msgspec.Raw = msgspec.Raw(b"[]")
    error: str | None = None
    warnings: list[str] = []


def read_prometheus(content: bytes | bytearray, file: InputFile, namer: SeriesNamer) -> pl.DataFrame:
    """Return every series in `content`, with the names that `namer` derives."""
    labels, samples = _SampleDecoder().decode_all(_decode_series(content, file), file.title)
    return _build_table(namer(labels, file.title), samples, file)


def read_prometheus_file(content: bytes | bytearray, file: InputFile) -> pl.DataFrame:
    """Return the series in `content`. Raw series that a query pack reads are replaced with the pack's results."""
    all_series = _decode_series(content, file)
    series_by_metric: dict[str, list[_Series]] = defaultdict(list)
    for series in all_series:
        # Prometheus drops the name from the result of a function or an aggregation.
        if (metric := series.metric.get("__name__")) and not series.histograms and is_valid_metric_name(metric):
            series_by_metric[metric].append(series)
    decoder = _SampleDecoder()
    targets = describe_targets((series.metric for series in all_series), file)
    result = apply_packs(
        {metric: [series.metric for series in group] for metric, group in series_by_metric.items()},
        lambda metric: decoder.decode_raw_series(series_by_metric.get(metric, ())),
        targets,
    )
    file.ignored_metrics = result.ignored_metrics
    remaining_series = [
        series
        for series in all_series
        if series.histograms or series.metric.get("__name__") not in result.replaced_metrics
    ]
    labels, samples = _SampleDecoder().decode_all(remaining_series, file.title)
    return _build_table(result.names + derive_series_names(labels, file.title, targets), result.samples + samples, file)


class _SampleDecoder:
    """Decodes samples to rows of (time, value), up to the row limit."""

    def __init__(self) -> None:
        self._decoder = msgspec.json.Decoder(list[_Sample] | None, strict=False)
        self._sample_count = 0

    def decode_all(self, all_series: Iterable[_Series], default_metric: str) -> tuple[list[Labels], list[FloatArray]]:
        """Return the labels and samples of each of `all_series`. A native histogram yields its count and sum."""
        parts: list[tuple[Labels, FloatArray]] = []
        for series in all_series:
            parts.append((series.metric, self._decode_samples(series)))
            name = series.metric.get("__name__", default_metric)
            for suffix in ("count", "sum") if series.histograms else ():
                pairs = [(timestamp, getattr(histogram, suffix)) for timestamp, histogram in series.histograms]
                parts.append((series.metric | {"__name__": f"{name}_{suffix}"}, self._convert_pairs(pairs)))
        parts = [(labels, samples) for labels, samples in parts if len(samples)]
        return [labels for labels, _ in parts], [samples for _, samples in parts]

    def decode_raw_series(self, all_series: Iterable[_Series]) -> list[RawSeries]:
        """Return the finite samples of `all_series` in time order. Responses for several time ranges are joined."""
        parts_by_labels: dict[LabelSet, list[FloatArray]] = defaultdict(list)
        for series in all_series:
            labels = frozenset((key, value) for key, value in series.metric.items() if value and key != "__name__")
            parts_by_labels[labels].append(self._decode_samples(series))
        raw_series = []
        for labels, parts in parts_by_labels.items():
            samples = np.concatenate(parts)
            samples = samples[np.isfinite(samples).all(1)]
            if len(samples):
                times, indexes = np.unique(samples[:, 0], return_index=True)
                raw_series.append(RawSeries(dict(labels), times, samples[indexes, 1]))
        return raw_series

    def _decode_samples(self, series: _Series) -> FloatArray:
        pairs = self._decoder.decode(series.values) or []
        return self._convert_pairs([*pairs, series.value] if series.value else pairs)

    def _convert_pairs(self, pairs: Sequence[_Sample]) -> FloatArray:
        self._sample_count += len(pairs)
        limits.check_row_count(self._sample_count, DataKind.METRICS)
        return np.array([*zip(*pairs, strict=True)], dtype=np.float64).reshape(2, len(pairs)).T


def _build_table(names: Sequence[SeriesName], samples: Sequence[FloatArray], file: InputFile) -> pl.DataFrame:
    series_indexes = np.repeat(np.arange(len(names), dtype=np.uint32), [len(array) for array in samples])
    times, values = (pl.Series(column) for column in np.concatenate([np.empty((0, 2)), *samples]).T)
    table = build_name_columns(names, series_indexes, file)
    return table.with_columns(time=parse_time_column(times), value=values).drop_nulls("time")


def _decode_series(content: bytes | bytearray, file: InputFile) -> list[_Series]:
    series = []
    responses = decode_documents(content, _Response)
    errors = [f"holds Prometheus' error {quote_value(response.error)}" for response in responses if response.error]
    if errors and len(errors) == len(responses):
        raise FileError(errors[0])
    for text in errors + [
        f"Prometheus warned {quote_value(warning)}" for response in responses for warning in response.warnings
    ]:
        file.add_problem(text)
    for response in responses:
        data = response.data or response
        if data.result_type not in ("matrix", "vector"):
            raise FileError(f"holds a result of type {quote_value(data.result_type)}, not series of numbers")
        series += data.result if data.metric is None else [_Series(data.metric, data.values)]
    return series
