"""Report sections for an incident's alerts and for an investigation's revisions."""

from ruleout.model.hypothesis import Statement
from ruleout.model.incident_alerts import AlertCount, MemberAlert
from ruleout.model.revision import RevisionSummary
from ruleout.model.verdict import Result
from ruleout_gateway.reports.message_text import format_cause

MAX_LISTED_COUNT = 10


def build_alert_sections(result: Result) -> dict[str, list[Statement]]:
    """Return the non-empty sections by title."""
    alerts: AlertCount | None = getattr(result, "alerts", None)
    alert_lines = [f"Merged into the incident {result.merged_into.id}"] if result.merged_into else []
    if alerts:
        alert_lines += map(format_alert, alerts.members[:MAX_LISTED_COUNT])
        if alerts.count > MAX_LISTED_COUNT:
            alert_lines.append(f"{alerts.count - MAX_LISTED_COUNT:,} more: ruleout alerts {result.id}")
    revisions = result.revisions[-MAX_LISTED_COUNT:] if len(result.revisions) > 1 else ()
    sections = {
        "Alerts": alert_lines,
        "Revisions": [f"Revision {summary.revision}: {describe_revision(summary)}" for summary in revisions],
    }
    return {title: [Statement(text=line) for line in lines] for title, lines in sections.items() if lines}


def describe_revision(summary: RevisionSummary) -> str:
    answer = format_cause(summary.root_cause) if summary.root_cause else "no root cause"
    if summary.is_voted:
        return f"{answer}, after the experts answered"
    return f"{answer}, after {summary.reason.description}" if summary.reason else answer


def format_alert(alert: MemberAlert) -> str:
    attributes = ", ".join(filter(None, (alert.service, alert.severity, alert.state)))
    return f"{alert.started_at:%Y-%m-%d %H:%M:%S} UTC: {alert.title or alert.name} ({attributes})"
