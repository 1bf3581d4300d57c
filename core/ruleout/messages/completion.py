"""The end of a stage without its replies, and the end of an investigation."""

from ruleout.messages.base import Message, Stage, StageMessage
from ruleout.messages.observe import AnalysisStep
from ruleout.model.hypothesis import Cause
from ruleout.model.verdict import Result


class DeadlinePassed(StageMessage, topic="deadlines"):
    stage: Stage
    step: AnalysisStep | None = None
    """If set, only this step timed out, and the stage continues with the next."""


class TaskFailed(StageMessage, topic="deadlines"):
    """Replaces the reply of a failed task, so that the stage does not wait for its deadline."""

    stage: Stage
    step: AnalysisStep | None = None
    cause: Cause | None = None
    """The hypothesis, if the task was to disprove one."""


class AnalysisFailed(StageMessage, topic="deadlines"):
    """A step that a verdict depends on could not run."""

    stage: Stage
    error: str
    will_retry: bool = False
    """Whether the analysis starts again. Otherwise the investigation fails with `error`."""


class Finished(Message, topic="verdicts"):
    """The investigation concluded, failed or was cancelled. It is sent again at the end of each revision."""

    result: Result
