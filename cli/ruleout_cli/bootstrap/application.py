"""Assemble the application from the container."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from ruleout.config.settings import SETTINGS_FILENAME
from ruleout.errors import InputError
from ruleout_cli.bootstrap.storage import create_knowledge_search, open_bus
from ruleout_gateway.application.administration import Administration
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.tokens import load_declared_tokens

if TYPE_CHECKING:
    from ruleout.model.playbook import Playbook, PlaybookAssignment
    from ruleout_cli.bootstrap.container import Container
    from ruleout_gateway.application.answering import ModelAnswerer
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
    from ruleout_gateway.query.live_sources import LiveSources


class LazyApplication:
    """Implements `Application`. Each use case is imported and created on first use, so that commands start quickly."""

    def __init__(self, container: "Container") -> None:
        self._container = container
        self._settings = container.settings

    @property
    def access_controller(self) -> AccessController:
        return self.administration.access_controller

    @cached_property
    def administration(self) -> Administration:
        container, api_settings = self._container, self._settings.api
        # Nobody authenticates to a command, so only a server may create the admin token.
        declared_tokens = load_declared_tokens(self._settings) if container.is_server else api_settings.tokens
        return Administration(container.records, container.clock, api_settings, declared_tokens)

    @cached_property
    def calibration(self) -> "CalibrationUseCases":
        from ruleout_gateway.application.calibration import CalibrationUseCases
        from ruleout_scorer.ranking.weight_versions import WeightVersionRepository
        from ruleout_scorer.ranking.weights import load_weights
        from ruleout_scorer.training.calibrator import FeedbackCalibrator

        container = self._container
        versions = WeightVersionRepository(container.records, load_weights())
        calibrator = FeedbackCalibrator(versions, container.feedback_repository.list_labelled_cases, container.clock)
        return CalibrationUseCases(calibrator, self.access_controller, is_pinned=bool(self._settings.weights))

    @cached_property
    def dead_letters(self) -> "DeadLetterUseCases":
        from ruleout_gateway.application.dead_letters import DeadLetterUseCases

        return DeadLetterUseCases(partial(open_bus, self._settings), self.access_controller)

    @cached_property
    def diagnostics(self) -> "DiagnosticsUseCases":
        from ruleout_agents.features.system_description import describe_system
        from ruleout_gateway.application.diagnostics import DiagnosticsUseCases

        return DiagnosticsUseCases(
            self._get_required_sources, self._container.measure_storage, describe_system, self.access_controller
        )

    @cached_property
    def export(self) -> "ExportUseCases":
        from ruleout_gateway.application.export import ExportUseCases
        from ruleout_gateway.query.result_store import QueryResultStore

        container = self._container
        result_store = QueryResultStore(container.records, container.blobs, container.clock, self._settings.retention)
        return ExportUseCases(self.access_controller, self.investigations, result_store, container.snapshots)

    @cached_property
    def ingestion(self) -> "AlertIngestion":
        from ruleout_gateway.application.ingestion import AlertIngestion

        return AlertIngestion(self._container.dependencies, self.access_controller)

    @cached_property
    def investigations(self) -> "InvestigationUseCases":
        from ruleout_gateway.application.investigations import InvestigationUseCases

        max_watcher_count = self._settings.api.max_concurrent_watchers
        return InvestigationUseCases(self._container.dependencies, self.access_controller, max_watcher_count)

    @cached_property
    def knowledge(self) -> "KnowledgeUseCases":
        from ruleout_gateway.application.knowledge import KnowledgeUseCases
        from ruleout_learning.runbooks.repository import DocumentRepository

        records, clock = self._container.records, self._container.clock
        return KnowledgeUseCases(
            DocumentRepository(records, clock),
            partial(create_knowledge_search, self._settings, records, clock, use_qdrant=False),
            partial(create_knowledge_search, self._settings, records, clock, use_qdrant=True),
            self.access_controller,
        )

    @cached_property
    def launcher(self) -> "InvestigationLauncher":
        from ruleout_gateway.application.launcher import InvestigationLauncher, LiveCapabilities

        container = self._container
        if container.is_server:
            _ = self._playbooks  # Report an invalid playbook at startup, not at the first ticket.
        return InvestigationLauncher(
            container.dependencies,
            self.access_controller,
            self.investigations,
            container.snapshots,
            LiveCapabilities(self._match_playbook, self._get_required_sources, container.has_model),
            self._settings.steering,
        )

    @cached_property
    def learning(self) -> "LearningUseCases":
        from ruleout_gateway.application.learning import LearningUseCases

        container = self._container
        return LearningUseCases(container.store, container.feedback_repository, self.access_controller, container.bus)

    @cached_property
    def prompts(self) -> "PromptUseCases":
        from ruleout_gateway.application.prompts import PromptUseCases

        return PromptUseCases(self._container.records, self.investigations)

    @cached_property
    def questions(self) -> "QuestionUseCases":
        from ruleout_gateway.application.questions import QuestionUseCases

        return QuestionUseCases(self.access_controller, self.investigations, self.model_answerer)

    @cached_property
    def sessions(self) -> "SessionStore":
        from ruleout_gateway.application.sessions import SessionStore

        return SessionStore(self._container.records, self._container.clock)

    @cached_property
    def steering(self) -> "SteeringUseCases":
        from ruleout_gateway.application.steering import SteeringUseCases

        return SteeringUseCases(
            self._container.dependencies,
            self.access_controller,
            self.investigations,
            self.learning,
            self._container.snapshots,
            self._settings,
        )

    @property
    def model_answerer(self) -> "ModelAnswerer | None":
        if self._container.llm_client is None:
            return None
        from ruleout_gateway.application.model_answers import generate_model_answer

        return partial(generate_model_answer, self._container.llm_client)

    @cached_property
    def _playbooks(self) -> "list[Playbook]":
        from ruleout_gateway.application.playbooks import load_playbooks

        return load_playbooks(self._settings.playbooks, self._settings.sources)

    def _match_playbook(self, ticket: str) -> "PlaybookAssignment | None":
        from ruleout_gateway.application.playbooks import match_playbook

        return match_playbook(self._playbooks, ticket)

    def _get_required_sources(self) -> "LiveSources":
        if not self._settings.sources:
            raise InputError(
                f"no source is configured; list them under `sources` in {SETTINGS_FILENAME} (see docs/sources.md)"
            )
        return self._container.gateway.live_sources
