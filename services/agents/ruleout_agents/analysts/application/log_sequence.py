"""Detect requests that deviate from their usual sequence of log lines."""

from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.analyst import Analyst
from ruleout_agents.detection.path_deviations import NO_STEP, find_path_deviations
from ruleout_agents.features.logs.paths import LogPaths
from ruleout_agents.features.logs.summaries import summarize_record
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import Measurement


@define_analyzer(LogPaths, Analyst.APPLICATION)
def measure_sequence_deviations(paths: LogPaths) -> Iterator[Measurement]:
    """Yield a measurement for each change in transition frequency between logging statements."""
    patterns, buckets, source = paths.patterns, paths.transitions.buckets, paths.origin.source
    for deviation in find_path_deviations(paths.transitions):
        pattern = patterns[deviation.state]
        if pattern.is_failure:
            continue
        transition_text = (
            "stop"
            if deviation.next_step == NO_STEP
            else f"go on to “{summarize_record(patterns[deviation.next_step].template)}”"
        )
        query = f"{pattern.query}: the next line of the same trace"
        subject = f"the share of requests that {transition_text} after “{summarize_record(pattern.template)}”"
        quote = (pattern if deviation.next_step == NO_STEP else patterns[deviation.next_step]).quote
        yield replace(deviation.to_measurement(buckets, pattern.component, source, query, subject), quote=quote)
