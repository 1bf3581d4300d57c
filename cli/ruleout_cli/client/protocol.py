"""The operations that commands can run both in this process and on a server."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from ruleout.clock import get_utc_now
from ruleout.errors import InputError
from ruleout.model.accuracy import AccuracyReport
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.incident import Incident, Mode
from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result, Status
from ruleout_gateway.application.naming import derive_title, generate_id
from ruleout_gateway.auth.audit import AuditEntry
from ruleout_gateway.auth.tokens import IssuedToken, NewToken, Token

StepCallback = Callable[[str], None]
"""Receives the text of each step of an investigation."""


class RuleoutClient(Protocol):
    """A rejected request raises InputError. An investigation is idle once it is final or needs user input."""

    async def investigate_path(
        self, path: Path, overrides: Incident | None = None, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        """Investigate the files at `path`, and return the idle result. Set fields of `overrides` take precedence.

        An unusable `path` returns a failed result, which is not stored.
        """

    async def investigate_live(
        self, incident: Incident, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        """Investigate `incident` on the live sources, and return the idle result. `started_at` defaults to now."""

    async def list_results(self, limit: int, prefix: str = "", *, include_details: bool = True) -> Sequence[Result]:
        """Return up to `limit` results whose id starts with `prefix`, newest first.

        Without `include_details`, only the fields of `InvestigationSummary` are certain to be set.
        """

    async def get_investigation(self, investigation_id: str, revision: int | None = None) -> Result:
        """Return the result with its alerts as of `revision`, which defaults to the latest."""

    async def list_alerts(self, investigation_id: str, limit: int) -> Sequence[MemberAlertDetails]:
        """Return up to `limit` alerts of the incident, oldest first."""

    async def submit_action(self, investigation_id: str, action: UserAction) -> Result:
        """Apply `action` to `investigation_id`, and return the result once it is idle again."""

    async def submit_question(self, investigation_id: str, question: str) -> QuestionAnswer: ...

    async def submit_feedback(self, investigation_id: str, new_feedback: NewFeedback) -> FeedbackReceipt: ...

    async def list_feedback(self, investigation_id: str) -> Sequence[Feedback]: ...

    async def list_lessons(self, limit: int) -> Sequence[Lesson]: ...

    async def correct_lesson(self, lesson_id: str, new_feedback: NewFeedback) -> FeedbackReceipt: ...

    async def delete_lesson(self, lesson_id: str) -> None: ...

    async def list_patterns(self, limit: int) -> Sequence[IncidentPattern]: ...

    async def get_accuracy_report(self) -> AccuracyReport: ...

    async def create_token(self, request: NewToken) -> IssuedToken: ...

    async def list_tokens(self) -> Sequence[Token]: ...

    async def revoke_token(self, name: str) -> None: ...

    async def list_audit_entries(self, limit: int, actor: str | None = None) -> Sequence[AuditEntry]: ...


async def find_investigation(client: RuleoutClient, prefix: str) -> Result:
    """Return the only result whose id starts with `prefix`, or raise InputError."""
    matches = await client.list_results(2, prefix)
    if len(matches) != 1:
        problem = "more than one investigation" if matches else "no investigation"
        raise InputError(f"{problem} has an id that starts with {prefix!r}; see `ruleout list`")
    return matches[0]


def build_failed_result(path: Path, error: InputError) -> Result:
    return Result(
        id=generate_id(), title=derive_title(path), status=Status.FAILED, created_at=get_utc_now(), error=str(error)
    )
