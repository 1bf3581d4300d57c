"""Store the tables of an incident's files, so that any process can serve them and evidence can be looked up later."""

import asyncio

import polars as pl

from ruleout.model.base import FrozenModel
from ruleout.model.evidence import is_input_warning
from ruleout.model.incident import DataKind
from ruleout.ports.blobs import BlobStore
from ruleout.ports.tools import QueryResult, QueryStatus
from ruleout.tables import create_empty_table, serialize_table
from ruleout_gateway.formats.incident_data import IncidentData, InputProblem

MAX_INLINE_ROW_COUNT = 100_000
"""Tables up to this size are serialized on the event loop, where a thread would cost more than it saves."""


def build_pasted_snapshot_name(investigation_id: str, action_id: str) -> str:
    """Return the name of the snapshot that holds the data supplied by the user action `action_id`."""
    return f"{investigation_id}-{action_id}"


class SnapshotManifest(FrozenModel):
    origins: dict[DataKind, str]
    problems: tuple[InputProblem, ...]


class SnapshotStore:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        # Agents request a snapshot right after it is saved, so each table is served once from memory.
        self._latest: tuple[str, SnapshotManifest, dict[DataKind, pl.DataFrame]] | None = None

    async def save(self, name: str, incident_data: IncidentData) -> None:
        for kind, table in incident_data.tables.items():
            table_bytes = (
                serialize_table(table)
                if table.height <= MAX_INLINE_ROW_COUNT
                else await asyncio.to_thread(serialize_table, table)
            )
            await self._blobs.put(f"{name}.{kind}", table_bytes)
        manifest = SnapshotManifest(
            origins={kind: incident_data.origins[kind] for kind in incident_data.tables},
            problems=incident_data.problems,
        )
        await self._blobs.put(name, manifest.model_dump_json().encode())
        self._latest = name, manifest, dict(incident_data.tables)

    async def copy(self, name: str, target_name: str) -> None:
        """Copy the remaining blobs of the snapshot `name` to `target_name`, with the manifest last."""
        for suffix in (*(f".{kind}" for kind in DataKind), ""):
            if (content := await self._blobs.get(name + suffix)) is not None:
                await self._blobs.put(target_name + suffix, content)

    async def load_result(self, name: str, kind: DataKind) -> QueryResult:
        manifest, table = await self._load_table(name, kind)
        if manifest is None or (table is None and kind in manifest.origins):
            return QueryResult(
                QueryStatus.FAILED, create_empty_table(kind), name, ("The stored copy of the incident's files is gone",)
            )
        # A problem with a file of unknown kind is reported once, under the first kind.
        problems = tuple(
            problem.text for problem in manifest.problems if (problem.kind or next(iter(DataKind))) is kind
        )
        is_incomplete = not all(map(is_input_warning, problems))
        if table is None:
            return QueryResult(
                QueryStatus.FAILED if is_incomplete else QueryStatus.UNSUPPORTED,
                create_empty_table(kind),
                name,
                problems,
            )
        status = QueryStatus.PARTIAL if is_incomplete else QueryStatus.FOUND if table.height else QueryStatus.EMPTY
        return QueryResult(status, table, manifest.origins[kind], problems)

    async def _load_table(self, name: str, kind: DataKind) -> tuple[SnapshotManifest | None, pl.DataFrame | None]:
        if self._latest and self._latest[0] == name:
            _, manifest, tables = self._latest
            if kind in tables or kind not in manifest.origins:
                return manifest, tables.pop(kind, None)
        manifest_bytes, table_bytes = await self._blobs.get(name), await self._blobs.get(f"{name}.{kind}")
        table = None if table_bytes is None else await asyncio.to_thread(pl.read_ipc, table_bytes)
        return None if manifest_bytes is None else SnapshotManifest.model_validate_json(manifest_bytes), table
