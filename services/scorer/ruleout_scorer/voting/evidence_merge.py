"""Merge the experts' evidence into the verdict's evidence numbering."""

import re
from collections.abc import Iterable, Sequence

from ruleout.model.consultation import ExpertResult
from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Check, Statement


def merge_evidence(
    existing_evidence: Sequence[Evidence], expert_results: Iterable[ExpertResult]
) -> tuple[tuple[Evidence, ...], list[ExpertResult]]:
    """Return the deduplicated evidence, and `expert_results` with their citations mapped to the new ids."""
    merged_evidence, id_by_fact, remapped_results = (
        list(existing_evidence),
        {evidence.content_key: evidence.id for evidence in existing_evidence},
        [],
    )
    for expert_result in expert_results:
        for evidence in expert_result.evidence:
            if evidence.content_key not in id_by_fact:
                id_by_fact[evidence.content_key] = f"E{len(merged_evidence) + 1}"
                merged_evidence.append(evidence.model_copy(update={"id": id_by_fact[evidence.content_key]}))
        remapped_results.append(
            _replace_evidence_ids(
                expert_result, {evidence.id: id_by_fact[evidence.content_key] for evidence in expert_result.evidence}
            )
        )
    return tuple(merged_evidence), remapped_results


def _replace_evidence_ids(expert_result: ExpertResult, new_ids: dict[str, str]) -> ExpertResult:
    def map_ids(old_ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(new_ids.get(old_id, old_id) for old_id in old_ids)

    def replace_ids_in_text(text: str) -> str:
        return re.sub(r"\bX\d+\b", lambda match: new_ids.get(match[0], match[0]), text)

    def map_checks(checks: Iterable[Check]) -> tuple[Check, ...]:
        return tuple(check.model_copy(update={"evidence": map_ids(check.evidence)}) for check in checks)

    answer, hypothesis = expert_result.answer, expert_result.hypothesis
    if hypothesis and answer.explanation:
        explanation = Statement(
            text=replace_ids_in_text(answer.explanation.text), evidence=map_ids(answer.explanation.evidence)
        )
        answer = answer.model_copy(update={"explanation": explanation, "proof": map_ids(answer.proof)})
        text_fields = {"claim": replace_ids_in_text(hypothesis.claim), "detail": replace_ids_in_text(hypothesis.detail)}
        hypothesis = hypothesis.model_copy(
            update=text_fields
            | {"trigger_evidence": map_ids(hypothesis.trigger_evidence), "checks": map_checks(hypothesis.checks)}
        )
    probes = tuple(probe.model_copy(update={"checks": map_checks(probe.checks)}) for probe in expert_result.probed)
    return ExpertResult(answer=answer, hypothesis=hypothesis, fix=expert_result.fix, probed=probes)
