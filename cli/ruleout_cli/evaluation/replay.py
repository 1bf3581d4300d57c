"""Replay labelled incidents through the services, in a temporary data directory."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ruleout.config.settings import Settings
from ruleout.messages import HypothesesProposed
from ruleout.model.evaluation import CaseResult
from ruleout.model.verdict import Verdict
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.evaluation.suites import Suite
from ruleout_scorer.ranking.penalties import compute_retained_fraction
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.training.fitting import TrainingExample
from ruleout_scorer.training.metrics import evaluate_case

EXPERT_SETTING_NAMES = ("model", "models", "experts", "spending", "deadlines")


@dataclass(frozen=True)
class ReplayResult:
    case_result: CaseResult
    example: TrainingExample
    error: str | None
    expert_verdict: Verdict
    """Contains only the experts' answers and their cost."""


async def replay_suites(
    suites: Sequence[Suite], weights: Weights, expert_settings: Settings | None = None
) -> AsyncIterator[ReplayResult]:
    """Investigate each case of `suites` with `weights`, and yield its result.

    Default settings are used, so that a replay sends no notification and queries no source. Only the fields in
    EXPERT_SETTING_NAMES are taken from `expert_settings`.
    """
    overrides = {name: getattr(expert_settings, name) for name in EXPERT_SETTING_NAMES} if expert_settings else {}
    with TemporaryDirectory(prefix="ruleout-") as temporary_directory:
        async with run_in_process(
            Settings.model_construct(data=Path(temporary_directory), **overrides), weights=weights
        ) as container:
            for suite in suites:
                for label, path in suite.cases:
                    start_time = time.perf_counter()
                    result = await LocalClient(container).investigate_path(path)
                    case_result = evaluate_case(suite.name, label, result, time.perf_counter() - start_time)
                    events = [entry.event for entry in await container.store.list_entries(result.id)]
                    candidate_lists = [event.candidates for event in events if isinstance(event, HypothesesProposed)]
                    example = TrainingExample(
                        suite.name,
                        label,
                        candidate_lists[-1] if candidate_lists else (),
                        compute_retained_fraction(result),
                    )
                    expert_verdict = Verdict(consultation=result.consultation, cost=result.cost)
                    yield ReplayResult(case_result, example, result.error, expert_verdict)
