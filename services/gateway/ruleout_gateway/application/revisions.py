"""Rebuild an earlier revision of a result from the event log."""

from collections.abc import Sequence

from ruleout.messages import Scored, Voted
from ruleout.model.verdict import Result, Status
from ruleout.ports.event_store import LogEntry
from ruleout_gateway.auth.errors import NotFoundError


def build_revision_result(result: Result, entries: Sequence[LogEntry], revision: int) -> Result:
    """Return `result` with the verdict and the alert of `revision`, or raise NotFoundError."""
    summary = next((summary for summary in result.revisions if summary.revision == revision), None)
    if summary is None:
        raise NotFoundError(f"there is no revision {revision}; the latest is {result.revision}")
    # A vote that timed out has no entry, and leaves the verdict from code in effect.
    verdicts = [
        event.verdict
        for event in (entry.event for entry in entries)
        if isinstance(event, Scored | Voted)
        and event.round == summary.round
        and (summary.is_voted or isinstance(event, Scored))
    ]
    return Result(
        **dict(verdicts[-1]),
        id=result.id,
        title=result.title,
        status=Status.CONCLUDED,
        revision=revision,
        created_at=result.created_at,
        incident=summary.incident,
        revisions=result.revisions,
        reanalysis=summary.reanalysis,
        merged_into=result.merged_into,
        mode=result.mode,
    )
