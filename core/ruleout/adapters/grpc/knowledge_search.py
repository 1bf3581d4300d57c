"""The knowledge search port over gRPC: the client that agents use, and the server of the `learning` role."""

from collections.abc import Collection
from functools import partial

from ruleout.adapters.grpc.connection import RoleConnection, ServicerContext, handle_call, serve_role
from ruleout.config.connections import ServiceSettings
from ruleout.model.base import FrozenModel
from ruleout.model.context import IncidentContext
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident, Scope
from ruleout.model.lesson import Signature
from ruleout.model.passage import Passage
from ruleout.ports.learning import KnowledgeSearch
from ruleout.rpc import knowledge_search_pb2 as wire
from ruleout.rpc.knowledge_search_pb2_grpc import (
    KnowledgeSearchServiceServicer,
    KnowledgeSearchServiceStub,
    add_KnowledgeSearchServiceServicer_to_server,
)
from ruleout.rpc.protobuf import to_message, to_model

ROLE_NAME = "learning"
CONNECT_TIMEOUT_SECONDS = 2


class SimilarityQuery(FrozenModel):
    investigation: str
    scope: Scope
    signature: Signature


class SimilarityResult(FrozenModel):
    context: IncidentContext


class RunbookQuery(FrozenModel):
    incident: Incident
    cause: Cause | None = None
    components: tuple[str, ...]


class RunbookResult(FrozenModel):
    passages: tuple[Passage, ...]


class RemoteKnowledgeSearch:
    def __init__(self, settings: ServiceSettings, token: str) -> None:
        # Context is optional, so a verdict must not wait for the role to restart.
        self._connection = RoleConnection(ROLE_NAME, settings, token, CONNECT_TIMEOUT_SECONDS, wait_for_ready=False)
        self._stub = KnowledgeSearchServiceStub(self._connection.channel)

    async def find_similar_incidents(self, investigation: str, scope: Scope, signature: Signature) -> IncidentContext:
        query = SimilarityQuery(investigation=investigation, scope=scope, signature=signature)
        request = to_message(query, wire.FindSimilarIncidentsRequest())
        async with self._connection.translate_errors():
            response = await self._stub.FindSimilarIncidents(request, **self._connection.call_options)
        return to_model(response, SimilarityResult).context

    async def search_runbooks(
        self, incident: Incident, cause: Cause | None, components: Collection[str] = ()
    ) -> tuple[Passage, ...]:
        query = RunbookQuery(incident=incident, cause=cause, components=tuple(components))
        request = to_message(query, wire.SearchRunbooksRequest())
        async with self._connection.translate_errors():
            response = await self._stub.SearchRunbooks(request, **self._connection.call_options)
        return to_model(response, RunbookResult).passages


class _Servicer(KnowledgeSearchServiceServicer):
    def __init__(self, search: KnowledgeSearch, token: str) -> None:
        self._search, self._token = search, token

    async def FindSimilarIncidents(
        self, request: wire.FindSimilarIncidentsRequest, context: ServicerContext
    ) -> wire.FindSimilarIncidentsResponse:
        async with handle_call(context, self._token):
            query = to_model(request, SimilarityQuery)
            history = await self._search.find_similar_incidents(query.investigation, query.scope, query.signature)
        return to_message(SimilarityResult(context=history), wire.FindSimilarIncidentsResponse())

    async def SearchRunbooks(
        self, request: wire.SearchRunbooksRequest, context: ServicerContext
    ) -> wire.SearchRunbooksResponse:
        async with handle_call(context, self._token):
            query = to_model(request, RunbookQuery)
            passages = await self._search.search_runbooks(query.incident, query.cause, query.components)
        return to_message(RunbookResult(passages=passages), wire.SearchRunbooksResponse())


async def serve_knowledge_search(search: KnowledgeSearch, settings: ServiceSettings, token: str) -> None:
    """Serve `search` until cancelled. Clients must send `token`."""
    add_servicer = partial(add_KnowledgeSearchServiceServicer_to_server, _Servicer(search, token))
    await serve_role(ROLE_NAME, settings, add_servicer)
