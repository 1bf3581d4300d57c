"""Convert releases, configuration changes and similar events to measurements."""

from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import Citation
from ruleout.model.signals import Signal
from ruleout_agents.features.changes import Changes
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.changes import ROLLOUT_SECONDS, compute_change_score
from ruleout_agents.model.measurement import Measurement


@define_analyzer(Changes, Analyst.APPLICATION)
def measure_changes(changes: Changes) -> Iterator[Measurement]:
    source = changes.origin.source
    rows = changes.table.select("time", "component", "kind", "summary", "url").rows()
    links = {(row[1], row[0]): row[4] for row in rows if (row[4] or "").startswith(("http://", "https://"))}
    for time, component, kind, summary, _ in rows:
        anomaly_score = compute_change_score(changes.alert_time - time.timestamp())
        query = f"component={component!r} time={time.isoformat()}"
        yield Measurement(
            component,
            Signal.CHANGE,
            anomaly_score,
            source,
            query,
            subject=kind or "change",
            magnitude=anomaly_score,
            onset=time.timestamp(),
            resolution=ROLLOUT_SECONDS,
            custom_summary=f"{component}: {kind or 'change'} at {time:%H:%M:%S}" + (f" ({summary})" if summary else ""),
            citation=Citation(source=source, query=query, link=links.get((component, time)))
            if changes.is_live
            else None,
        )
