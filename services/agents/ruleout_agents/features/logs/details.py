"""Extract the facts that product files name under `details` from the logs."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from ruleout.catalog.products import load_products
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.records import LogRecords
from ruleout_agents.features.logs.summaries import truncate_summary
from ruleout_agents.model.measurement import Detail
from ruleout_agents.model.origin import Origin

MAX_SEARCHED_LENGTH = 2000
MAX_FACT_LENGTH = 200
MAX_AGE_SECONDS = 300
"""A line that last occurred this long before the alert describes an earlier event."""


@dataclass(frozen=True)
class LogDetails:
    origin: Origin
    details: list[Detail]


def extract_log_details(records: LogRecords, origin: Origin, alert_time: float | None) -> LogDetails:
    """Return, for each component and rule, the fact in the last line of the most frequent matching pattern."""
    last_times = np.full(len(records.patterns), np.nan)
    last_times[records.pattern_ids[: len(records.times)]] = records.times
    is_stale = last_times < (alert_time or 0) - MAX_AGE_SECONDS
    details = {}
    for index in sorted(np.flatnonzero(~is_stale).tolist(), key=lambda index: records.patterns[index].count):
        pattern = records.patterns[index]
        line = pattern.examples[-1][:MAX_SEARCHED_LENGTH]
        for mechanism, regex, text in _compile_rules():
            if match := regex.search(line):
                details[pattern.component, mechanism, text] = Detail(
                    pattern.component,
                    Signal.LOG_CHANGE,
                    0.0,
                    origin.source,
                    pattern.query,
                    custom_summary=text.format(truncate_summary(" ".join(match[1].split()), MAX_FACT_LENGTH)),
                    quote=line,
                    mechanism=mechanism,
                )
    return LogDetails(origin, [details[key] for key in sorted(details)])


@cache
def _compile_rules() -> list[tuple[MechanismId, re.Pattern[str], str]]:
    return [
        (MechanismId(mechanism), re.compile(rule.pattern), rule.text)
        for product in load_products()
        for mechanism, rules in product.details.items()
        for rule in rules
    ]
