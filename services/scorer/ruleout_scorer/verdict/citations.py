"""Number evidence E1, E2, ... in the order in which a verdict cites it."""

from collections.abc import Iterable

from ruleout.model.evidence import Evidence


class CitationRegistry:
    def __init__(self, available_evidence: Iterable[Evidence]) -> None:
        self._available_by_id = {
            evidence.id: evidence
            for evidence in sorted(available_evidence, key=lambda evidence: evidence.chart is not None)
        }
        self._cited_by_id: dict[str, Evidence] = {}

    def register_citations(self, ids: Iterable[str]) -> tuple[str, ...]:
        """Return the verdict's ids for `ids`. An unknown id is marked `unknown:`, so that validation rejects it."""
        return tuple(dict.fromkeys(self._assign_id(evidence_id) for evidence_id in ids))

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(self._cited_by_id.values())

    def _assign_id(self, original_id: str) -> str:
        if original_id not in self._available_by_id:
            return f"unknown:{original_id}"
        if original_id not in self._cited_by_id:
            self._cited_by_id[original_id] = self._available_by_id[original_id].model_copy(
                update={"id": f"E{len(self._cited_by_id) + 1}"}
            )
        return self._cited_by_id[original_id].id
