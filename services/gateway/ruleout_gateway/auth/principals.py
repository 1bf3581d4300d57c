"""Authenticated callers and the actions that each role permits."""

from dataclasses import dataclass
from enum import StrEnum

from ruleout.model.role import Role


class Action(StrEnum):
    SEND = "alerts.send"
    SIGN_IN = "session.begin"
    READ = "investigation.read"
    CREATE = "investigation.create"
    CANCEL = "investigation.cancel"
    RETRY = "investigation.retry"
    GIVE_FEEDBACK = "feedback.give"
    CORRECT_LESSON = "lesson.correct"
    DELETE_LESSON = "lesson.delete"
    STEER = "investigation.steer"
    ASK = "investigation.ask"
    CALIBRATE = "weights.change"
    EXPORT = "investigation.export"
    READ_PROMPTS = "prompts.read"
    ADD_DOCUMENTS = "knowledge.add"
    REMOVE_DOCUMENTS = "knowledge.remove"
    REINDEX = "knowledge.reindex"
    DIAGNOSE_SOURCES = "sources.diagnose"
    LIST_DEAD_LETTERS = "dead_letter.list"
    REPLAY_DEAD_LETTER = "dead_letter.replay"
    DISCARD_DEAD_LETTER = "dead_letter.discard"
    CREATE_TOKEN = "token.create"
    LIST_TOKENS = "token.list"
    REVOKE_TOKEN = "token.revoke"
    READ_AUDIT = "audit.read"


ACTIONS_BY_ROLE = {
    Role.INGEST: {Action.SEND},
    Role.VIEWER: {Action.READ},
    Role.RESPONDER: {
        Action.READ,
        Action.CREATE,
        Action.CANCEL,
        Action.RETRY,
        Action.ASK,
        Action.STEER,
        Action.GIVE_FEEDBACK,
        Action.CORRECT_LESSON,
    },
    Role.ADMIN: set(Action),
}


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    services: tuple[str, ...] = ()
    """The service scope. If it is not empty, data about other services or about no service is inaccessible."""
    origin: str = "command line"
    """The transport and the caller's address."""

    def can_access_service(self, service: str | None) -> bool:
        return not self.services or service in self.services
