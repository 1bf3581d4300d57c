"""The client that calls the application in this process."""

import getpass
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from ruleout.errors import InputError
from ruleout.model.accuracy import AccuracyReport
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.incident import Incident, Mode
from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson
from ruleout.model.role import Role
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result
from ruleout_cli.bootstrap.container import Container
from ruleout_cli.bootstrap.investigation_lock import abort_abandoned_investigations, lock_investigation
from ruleout_cli.client.protocol import StepCallback, build_failed_result
from ruleout_gateway.application.naming import generate_id
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.audit import AuditEntry
from ruleout_gateway.auth.errors import RequestRejectedError
from ruleout_gateway.auth.principals import Principal
from ruleout_gateway.auth.tokens import IssuedToken, NewToken, Token

Parameters = ParamSpec("Parameters")
ReturnT = TypeVar("ReturnT")


def convert_rejections(
    function: Callable[Parameters, Coroutine[Any, Any, ReturnT]],
) -> Callable[Parameters, Coroutine[Any, Any, ReturnT]]:
    """Wrap `function`, so that it raises InputError instead of RequestRejectedError."""

    @wraps(function)
    async def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> ReturnT:
        try:
            return await function(*args, **kwargs)
        except RequestRejectedError as error:
            raise InputError(str(error)) from error

    return call_function


class LocalClient:
    """Implements `RuleoutClient`. Investigating and steering need a container from `run_in_process`."""

    def __init__(self, container: Container) -> None:
        self.settings = container.settings
        self.application: Application = container.application
        # The user's access to the store already grants everything.
        self.principal = Principal(f"user {_get_user_name()}", Role.ADMIN)

    async def investigate_path(
        self, path: Path, overrides: Incident | None = None, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        investigation_id = generate_id()
        with lock_investigation(self.settings, investigation_id):
            try:
                await self.application.launcher.create_from_path(
                    self.principal, investigation_id, path, overrides or Incident(), mode
                )
            except InputError as error:
                return build_failed_result(path, error)
            return await self.application.investigations.wait_until_idle(self.principal, investigation_id, on_step)

    async def investigate_live(
        self, incident: Incident, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        investigation_id = generate_id()
        with lock_investigation(self.settings, investigation_id):
            await self.application.launcher.create_strictly(self.principal, investigation_id, incident, mode)
            return await self.application.investigations.wait_until_idle(self.principal, investigation_id, on_step)

    async def list_results(self, limit: int, prefix: str = "", *, include_details: bool = True) -> Sequence[Result]:
        await abort_abandoned_investigations(self.settings)
        return await self.application.investigations.list_results(self.principal, limit, prefix)

    @convert_rejections
    async def get_investigation(self, investigation_id: str, revision: int | None = None) -> Result:
        investigation = await self.application.investigations.get(self.principal, investigation_id, revision)
        # Without alerts, the JSON equals what `investigate_path` returned.
        return investigation if investigation.alerts else Result(**dict(investigation))

    @convert_rejections
    async def list_alerts(self, investigation_id: str, limit: int) -> Sequence[MemberAlertDetails]:
        return (await self.application.investigations.list_alerts(self.principal, investigation_id, limit)).items

    @convert_rejections
    async def submit_action(self, investigation_id: str, action: UserAction) -> Result:
        await self.application.steering.submit_action(self.principal, investigation_id, action)
        return await self.application.steering.wait_until_idle(self.principal, investigation_id)

    @convert_rejections
    async def submit_question(self, investigation_id: str, question: str) -> QuestionAnswer:
        return await self.application.questions.respond_to_question(self.principal, investigation_id, question)

    @convert_rejections
    async def submit_feedback(self, investigation_id: str, new_feedback: NewFeedback) -> FeedbackReceipt:
        return await self.application.learning.submit_feedback(self.principal, investigation_id, new_feedback)

    @convert_rejections
    async def list_feedback(self, investigation_id: str) -> Sequence[Feedback]:
        return (await self.application.learning.list_feedback(self.principal, investigation_id)).items

    async def list_lessons(self, limit: int) -> Sequence[Lesson]:
        return (await self.application.learning.list_lessons(self.principal, limit)).items

    @convert_rejections
    async def correct_lesson(self, lesson_id: str, new_feedback: NewFeedback) -> FeedbackReceipt:
        return await self.application.learning.correct_lesson(self.principal, lesson_id, new_feedback)

    @convert_rejections
    async def delete_lesson(self, lesson_id: str) -> None:
        await self.application.learning.delete_lesson(self.principal, lesson_id)

    async def list_patterns(self, limit: int) -> Sequence[IncidentPattern]:
        return (await self.application.learning.list_patterns(self.principal, limit)).items

    async def get_accuracy_report(self) -> AccuracyReport:
        return await self.application.learning.get_track_record(self.principal)

    @convert_rejections
    async def create_token(self, request: NewToken) -> IssuedToken:
        return await self.application.administration.create_token(self.principal, request)

    async def list_tokens(self) -> Sequence[Token]:
        return (await self.application.administration.list_tokens(self.principal)).items

    @convert_rejections
    async def revoke_token(self, name: str) -> None:
        await self.application.administration.revoke_token(self.principal, name)

    async def list_audit_entries(self, limit: int, actor: str | None = None) -> Sequence[AuditEntry]:
        return (await self.application.administration.list_audit_entries(self.principal, limit, actor=actor)).items


def _get_user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a UID that has no user name.
        return "without a name"
