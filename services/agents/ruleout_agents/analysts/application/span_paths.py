"""Detect requests that deviate from their usual span sequence."""

from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.analyst import Analyst
from ruleout_agents.detection.path_deviations import NO_STEP, find_path_deviations
from ruleout_agents.features.spans.paths import SpanPaths
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import Measurement


@define_analyzer(SpanPaths, Analyst.APPLICATION)
def measure_path_deviations(paths: SpanPaths) -> Iterator[Measurement]:
    buckets, source = paths.transitions.buckets, paths.origin.source
    for deviation in find_path_deviations(paths.transitions):
        component, operation = paths.steps[paths.state_steps[deviation.state]]
        previous_step = None if deviation.previous_step == NO_STEP else paths.steps[deviation.previous_step]
        action_text = "stop" if deviation.next_step == NO_STEP else f"go on to {paths.steps[deviation.next_step][1]}"
        subject = (
            f"the share of {operation} requests that {action_text} "
            f"{f'after {previous_step[1]}' if previous_step else 'at once'}"
        )
        query = f"component={component!r}: children of {operation!r}, in order"
        peer = previous_step[0] if previous_step and previous_step[0] != component else None
        yield replace(deviation.to_measurement(buckets, component, source, query, subject), peer=peer)
