"""Evaluate each expert's answers, whether or not they changed the verdict."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, median

from ruleout.model.consultation import Cost, ExpertAnswer, LlmUsage
from ruleout.model.evaluation import ExpertMetrics
from ruleout.model.label import Label
from ruleout.model.verdict import Verdict


def compute_expert_metrics(cases: Iterable[tuple[Label, Verdict]]) -> dict[str, ExpertMetrics]:
    """Return the metrics of each expert over `cases`. For a case without a fault, naming no cause is correct."""
    answers_by_expert: dict[str, list[tuple[Label, ExpertAnswer, LlmUsage]]] = defaultdict(list)
    for label, verdict in cases:
        for answer in verdict.consultation.answers if verdict.consultation else ():
            answers_by_expert[answer.expert].append(
                (label, answer, (verdict.cost or Cost()).agents.get(answer.expert, LlmUsage()))
            )
    return {
        name: ExpertMetrics(
            cases=len(answers),
            passed=round(fmean(answer.passed for _, answer, _ in answers), 4),
            right=round(fmean(_is_correct(label, answer) for label, answer, _ in answers), 4),
            median_input_tokens=median(usage.input_tokens for _, _, usage in answers),
            dollars=round(sum(usage.dollars for _, _, usage in answers), 4),
        )
        for name, answers in answers_by_expert.items()
    }


def _is_correct(label: Label, answer: ExpertAnswer) -> bool:
    return answer.passed and (answer.cause.component if answer.cause else None) == (label.component or None)
