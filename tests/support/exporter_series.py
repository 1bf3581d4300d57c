"""Generate the series in `exporter_series.yaml`, in the format of `lab.backfill`."""

from pathlib import Path

import numpy as np
import yaml

from ruleout_gateway.formats.metrics.series_labels import parse_labels

INTERVAL_SECONDS = 15
SAMPLE_COUNT = 81
_RESET_INDEX = 50
_BUCKET_FRACTIONS = {"0.1": 0.4, "1": 0.97, "+Inf": 1}


def generate_exporter_series(end_time):
    """Return (name, labels, samples) for each series. All values grow at random and reset once, like a counter's."""
    rng = np.random.default_rng(0)
    times = end_time - INTERVAL_SECONDS * np.arange(SAMPLE_COUNT)[::-1]
    all_series = []
    for job, entries in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text()).items():
        for entry in ["up", *entries]:
            name_text, _, label_text = entry.partition(" ")
            prefix, _, suffixes = name_text.rpartition("*")
            labels = {"job": job, "instance": f"{job}:9100"} | (parse_labels(label_text) or {})
            for name in (prefix + suffix for suffix in suffixes.split(",")):
                values = np.cumsum(rng.integers(1, 100, SAMPLE_COUNT)) + 0.0
                values[_RESET_INDEX:] -= values[_RESET_INDEX - 1]
                fractions = _BUCKET_FRACTIONS if name.endswith("_bucket") else {None: 1}
                for bound, fraction in fractions.items():
                    samples = np.column_stack([times, fraction * values]).tolist()
                    all_series.append((name, labels | ({"le": bound} if bound else {}), samples))
    return all_series


def build_range_response(all_series):
    """Return the response of a range query that holds `all_series`."""
    result = [{"metric": {"__name__": name} | labels, "values": samples} for name, labels, samples in all_series]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}
