"""`ruleout eval` and `ruleout fit`."""

import asyncio
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from ruleout.config.settings import Settings, load_settings
from ruleout.errors import InputError
from ruleout.model.evaluation import LearningCaseResult, LearningEvaluation
from ruleout_cli.commands.output import print_error
from ruleout_cli.commands.progress import show_progress_bar
from ruleout_cli.evaluation.learning_replay import replay_learning
from ruleout_cli.evaluation.replay import ReplayResult, replay_suites
from ruleout_cli.evaluation.suites import read_suite
from ruleout_gateway.reports.evaluation import render_evaluation
from ruleout_gateway.reports.learning import render_learning_evaluation
from ruleout_scorer.ranking.weights import Weights, load_weights
from ruleout_scorer.training import fitting, metrics
from ruleout_scorer.training.learning_metrics import evaluate_learning
from ruleout_scorer.voting.metrics import compute_expert_metrics

Suites = Annotated[list[Path], typer.Argument(metavar="SUITE...", help="A folder with labels.csv and cases/<case>/.")]


class EvaluationFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def evaluate_suites(
    suites: Suites,
    output_format: Annotated[
        EvaluationFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = EvaluationFormat.TEXT,
    weights: Annotated[Path | None, typer.Option(help="A file from `ruleout fit` to score with.")] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Give feedback after each case, and measure the gain.")
    ] = False,
    seed: Annotated[int, typer.Option(help="With --learn: of the first random order.")] = 0,
    orders: Annotated[int, typer.Option(min=1, max=1000, help="With --learn: how many orders to sum over.")] = 1,
    mistaken: Annotated[float, typer.Option(min=0, max=1, help="With --learn: the share of wrong feedback.")] = 0,
    experts: Annotated[bool, typer.Option("--experts", help="Also ask the configured models, at their price.")] = False,
) -> None:
    """Replay labelled incidents and measure how often, and how surely, the verdicts are right."""
    settings = load_settings()
    if experts and not (settings.model or settings.experts):
        raise InputError("--experts needs RULEOUT_MODEL, or `experts` in the settings")
    if (learn and experts) or (not learn and (seed, orders, mistaken) != (0, 1, 0)):
        raise InputError("--seed, --orders and --mistaken go with --learn, and --experts does not")
    scorer_weights = load_weights(weights or settings.weights)
    replays = _run_replays(suites, scorer_weights, settings if experts else None)
    if learn:
        learning_evaluation = _run_learning_replays(
            suites, replays, scorer_weights, range(seed, seed + orders), mistaken
        )
        json_report = learning_evaluation.model_dump_json(ensure_ascii=True)
        text_report = render_learning_evaluation(learning_evaluation)
    else:
        expert_metrics = compute_expert_metrics((replay.case_result.label, replay.expert_verdict) for replay in replays)
        evaluation = metrics.evaluate_cases([replay.case_result for replay in replays]).model_copy(
            update={"experts": expert_metrics}
        )
        json_report, text_report = evaluation.model_dump_json(ensure_ascii=True), render_evaluation(evaluation)
    if output_format is EvaluationFormat.JSON:
        print(json_report)
    else:
        Console().print(text_report)
    if any(replay.error for replay in replays):
        raise typer.Exit(2)


def fit_weights(suites: Suites) -> None:
    """Fit the scorer's weights to labelled incidents, and print them as a weights file."""
    replays = _run_replays(suites, fitting.PRIOR_WEIGHTS)
    if any(replay.error for replay in replays):
        raise typer.Exit(2)
    print(fitting.fit_weights([replay.example for replay in replays]).to_toml(), end="")


def _run_replays(
    directories: list[Path], weights: Weights, expert_settings: Settings | None = None
) -> list[ReplayResult]:
    suites = [read_suite(directory) for directory in directories]

    async def collect_replays() -> list[ReplayResult]:
        replays = []
        with show_progress_bar("Replaying", sum(len(suite.cases) for suite in suites)) as advance:
            async for replay in replay_suites(suites, weights, expert_settings):
                if replay.error:
                    print_error(replay.error)
                replays.append(replay)
                advance()
        return replays

    return asyncio.run(collect_replays())


def _run_learning_replays(
    directories: list[Path], replays: list[ReplayResult], weights: Weights, seeds: range, error_rate: float
) -> LearningEvaluation:
    case_results: list[LearningCaseResult] = []
    remaining_replays = iter(replays)
    with show_progress_bar("Replaying with feedback", len(replays) * len(seeds)) as advance:
        for suite in map(read_suite, directories):
            baseline_results = [next(remaining_replays).case_result for _ in suite.cases]
            for seed in seeds:
                case_results += asyncio.run(
                    replay_learning(suite, baseline_results, weights, seed, error_rate, advance)
                )
    return evaluate_learning(case_results)
