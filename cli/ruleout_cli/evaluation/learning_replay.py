"""Replay a suite as one team's history: in a seeded random order, with feedback after every case."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ruleout.config.learning import LearningSettings
from ruleout.config.settings import Settings
from ruleout.model.evaluation import CaseResult, LearningCaseResult
from ruleout.model.feedback import Judgement, NewFeedback
from ruleout.model.label import Label
from ruleout.model.mechanisms import MechanismId
from ruleout.model.verdict import Result
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.evaluation.suites import Suite
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.training.metrics import evaluate_case

RECALL_TOP_K = 3
REPLAY_LEARNING_SETTINGS = LearningSettings(patience=600)
"""A long timeout, so that machine load cannot change the results."""


async def replay_learning(
    suite: Suite,
    baseline_results: Sequence[CaseResult],
    weights: Weights,
    seed: int,
    error_rate: float,
    advance: Callable[[], None],
) -> list[LearningCaseResult]:
    """Replay `suite` with feedback, and return each case's result with and without lessons.

    `baseline_results` come from a replay without feedback. The fraction `error_rate` of the feedback names a wrong
    cause.
    """
    rng = random.Random(seed)
    cases = sorted(suite.cases, key=lambda case: case[0].case)
    rng.shuffle(cases)
    mislabelled_indexes = set(rng.sample(range(len(cases)), round(error_rate * len(cases))))
    baseline_by_case = {baseline.label.case: baseline for baseline in baseline_results}
    previous_labels: dict[str, Label] = {}
    case_results = []
    with TemporaryDirectory(prefix="ruleout-") as temporary_directory:
        async with run_in_process(
            Settings.model_construct(data=Path(temporary_directory), learning=REPLAY_LEARNING_SETTINGS), weights=weights
        ) as container:
            for index, (label, path) in enumerate(cases):
                result = await LocalClient(container).investigate_path(path)
                same_fault_ids = {
                    investigation_id
                    for investigation_id, previous_label in previous_labels.items()
                    if _is_same_fault(previous_label, label)
                }
                case_results.append(
                    LearningCaseResult(
                        without=baseline_by_case[label.case],
                        with_lessons=evaluate_case(suite.name, label, result, 0),
                        late=index >= len(cases) / 2,
                        seen_before=bool(same_fault_ids),
                        recalled=any(similar.id in same_fault_ids for similar in result.similar[:RECALL_TOP_K]),
                    )
                )
                if not result.error:
                    feedback = (
                        _build_incorrect_feedback(label, result, rng)
                        if index in mislabelled_indexes
                        else _build_correct_feedback(label)
                    )
                    await container.feedback_repository.record_feedback(result, feedback, "replay")
                    previous_labels[result.id] = label
                advance()
    return case_results


def _is_same_fault(first: Label, second: Label) -> bool:
    return first.component is not None and (first.component, first.mechanisms) == (second.component, second.mechanisms)


def _build_correct_feedback(label: Label) -> NewFeedback:
    if label.component is None:
        return NewFeedback(judgement=Judgement.FALSE_ALARM)
    return NewFeedback(component=label.component, mechanism=next(iter(label.mechanisms), None))


def _build_incorrect_feedback(label: Label, result: Result, rng: random.Random) -> NewFeedback:
    """Return plausible but wrong feedback, which blames a suspect other than the component of `label`."""
    wrong_causes = [
        (suspect.component, suspect.mechanism) for suspect in result.suspects if suspect.component != label.component
    ]
    wrong_causes = wrong_causes or [
        (name, MechanismId.CODE_ERROR) for name in result.where.unaffected if name != label.component
    ]
    if not wrong_causes:
        return NewFeedback(judgement=Judgement.WRONG)
    component, mechanism = rng.choice(wrong_causes)
    return NewFeedback(component=component, mechanism=mechanism)
