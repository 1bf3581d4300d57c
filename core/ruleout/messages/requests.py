"""Requests from users and API clients."""

from ruleout.messages.base import Message
from ruleout.model.base import UtcDatetime
from ruleout.model.incident import Incident, Mode, Scope
from ruleout.model.revision import MergeTarget, ReanalysisReason
from ruleout.model.user_actions import UserAction


class OpenInvestigation(Message, topic="requests"):
    title: str
    scope: Scope
    mode: Mode = Mode.AUTO
    at: UtcDatetime
    merged_into: MergeTarget | None = None
    merge_sequence: int = 0


class Reanalyze(Message, topic="decisions"):
    """Analyze fresh data around a newer alert. The verdict becomes the next revision."""

    number: int
    reason: ReanalysisReason
    incident: Incident
    mode: Mode = Mode.AUTO


class Merge(Message, topic="decisions"):
    """Merge the investigation into `target`, or split it off if that is None. The highest `sequence` applies."""

    target: MergeTarget | None
    sequence: int


class Acted(Message, topic="decisions"):
    id: str
    by: str
    at: UtcDatetime
    act: UserAction
    snapshot: str | None = None
    """The id of the snapshot that stores supplied data."""


class Updated(Message, topic="updates"):
    """A user acted, or the investigation started waiting for a user. The result is in the store."""


class Cancel(Message, topic="decisions"):
    pass


class Interrupted(Message, topic="decisions"):
    """The command that was running the investigation exited."""
