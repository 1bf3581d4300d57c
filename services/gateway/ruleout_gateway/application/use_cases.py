"""The interface through which every transport and command reaches the use cases."""

from typing import TYPE_CHECKING, Protocol

from ruleout_gateway.auth.access_control import AccessController

if TYPE_CHECKING:
    from ruleout_gateway.application.administration import Administration
    from ruleout_gateway.application.calibration import CalibrationUseCases
    from ruleout_gateway.application.dead_letters import DeadLetterUseCases
    from ruleout_gateway.application.diagnostics import DiagnosticsUseCases
    from ruleout_gateway.application.export import ExportUseCases
    from ruleout_gateway.application.ingestion import AlertIngestion
    from ruleout_gateway.application.investigations import InvestigationUseCases
    from ruleout_gateway.application.knowledge import KnowledgeUseCases
    from ruleout_gateway.application.launcher import InvestigationLauncher
    from ruleout_gateway.application.learning import LearningUseCases
    from ruleout_gateway.application.prompts import PromptUseCases
    from ruleout_gateway.application.questions import QuestionUseCases
    from ruleout_gateway.application.sessions import SessionStore
    from ruleout_gateway.application.steering import SteeringUseCases


class Application(Protocol):
    """All use cases. The composition root creates each on first use, so that a command imports only what it runs."""

    @property
    def access_controller(self) -> AccessController: ...

    @property
    def administration(self) -> "Administration": ...

    @property
    def calibration(self) -> "CalibrationUseCases": ...

    @property
    def dead_letters(self) -> "DeadLetterUseCases": ...

    @property
    def diagnostics(self) -> "DiagnosticsUseCases": ...

    @property
    def export(self) -> "ExportUseCases": ...

    @property
    def ingestion(self) -> "AlertIngestion": ...

    @property
    def investigations(self) -> "InvestigationUseCases": ...

    @property
    def knowledge(self) -> "KnowledgeUseCases": ...

    @property
    def launcher(self) -> "InvestigationLauncher": ...

    @property
    def learning(self) -> "LearningUseCases": ...

    @property
    def prompts(self) -> "PromptUseCases": ...

    @property
    def questions(self) -> "QuestionUseCases": ...

    @property
    def sessions(self) -> "SessionStore": ...

    @property
    def steering(self) -> "SteeringUseCases": ...
