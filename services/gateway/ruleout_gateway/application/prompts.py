"""Use case for reading the requests that an investigation made to language models."""

from ruleout.llm.state_store import RequestLogEntry, load_request_log
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.application.investigations import InvestigationUseCases
from ruleout_gateway.auth.principals import Action, Principal


class PromptUseCases:
    def __init__(self, document_store: DocumentStore, investigations: InvestigationUseCases) -> None:
        self._document_store = document_store
        self._investigations = investigations

    async def list_requests(self, principal: Principal, investigation_id: str) -> list[RequestLogEntry]:
        """Return the logged requests of `investigation_id`, oldest first."""
        await self._investigations.load_result(principal, Action.READ_PROMPTS, investigation_id)
        return await load_request_log(self._document_store, investigation_id)
