"""Use case for exporting an investigation's data."""

from pathlib import Path

from ruleout.errors import InputError
from ruleout_gateway.application.investigations import InvestigationUseCases
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.query.export import load_query_results, write_incident_directory
from ruleout_gateway.query.result_store import QueryResultStore
from ruleout_gateway.query.snapshots import SnapshotStore


class ExportUseCases:
    def __init__(
        self,
        access_controller: AccessController,
        investigations: InvestigationUseCases,
        result_store: QueryResultStore,
        snapshots: SnapshotStore,
    ) -> None:
        self._access_controller = access_controller
        self._investigations = investigations
        self._result_store = result_store
        self._snapshots = snapshots

    async def export_data(self, principal: Principal, investigation_id: str, output_directory: Path) -> None:
        """Write the data of `investigation_id` to `output_directory`, which must be new or empty.

        Never expose this over the network: the caller must already have write access to `output_directory`.
        """
        result = await self._investigations.load_result(principal, Action.EXPORT, investigation_id)
        try:
            if output_directory.exists() and any(output_directory.iterdir()):
                raise InputError(f"{output_directory}: is not empty")
            query_results = await load_query_results(result, self._result_store, self._snapshots)
            if not any(query_result.table.height for query_result in query_results.values()):
                raise InputError(
                    f"investigation {result.id} has no stored data: it found none, or its retention has passed"
                )
            await self._access_controller.record_action(principal, Action.EXPORT, result.id, str(output_directory))
            output_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            incident = result.incident.model_copy(update={"title": result.title})
            write_incident_directory(output_directory, incident, query_results)
        except OSError as error:
            raise InputError(f"{output_directory}: {error.strerror}") from error
