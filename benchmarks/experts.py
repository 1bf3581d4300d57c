"""Measure the cost of experts and that faulty ones change no verdict: `python -m benchmarks.experts SUITE...`.

Each case is investigated with no model, then with three faulty scripted experts, and then with a correct one. No real
model is involved.
"""

import argparse
import asyncio
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.scripted_model import ModelRequest, RawResponse, Script, serve_scripted_model
from ruleout.config.settings import Settings
from ruleout.llm.grounding import contains_name
from ruleout.llm.tokens import estimate_tokens
from ruleout.model.label import Label
from ruleout.model.verdict import Result
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.evaluation.suites import read_suite

TokenCounter = Callable[[str], int]
Case = tuple[Label, Path]

_EVIDENCE_PATTERN = re.compile(r"^([EX]\d+) (.*)$", re.MULTILINE)
_SUBJECT_PATTERN = re.compile(r"^([EX]\d+) ([^\s:]+)[: ]", re.MULTILINE)
_HYPOTHESIS_PATTERN = re.compile(r"^(?:Hypothesis )?(H\d+) (\S+) (\w+), (\w+)(?:.*?; for: (E\d+))?", re.MULTILINE)


def respond_with_error(request: ModelRequest) -> RawResponse:
    return RawResponse(500, "broken")


def respond_with_fabrication(request: ModelRequest) -> dict[str, Any]:
    test = {"tool": "delete_pod", "arguments": "{}", "expect": "gone"}
    answer = {"component": "ledger-zz9", "mechanism": "oom_kill", "explanation": "It died.", "evidence": ["E99"]}
    return answer | {"belief": 0.99, "confidence": 0.99, "test": test}


def respond_with_wrong_cause(request: ModelRequest) -> dict[str, Any]:
    """Propose a component other than the top hypothesis's, with valid evidence about it and a check that holds."""
    top_hypothesis = _HYPOTHESIS_PATTERN.search(request.data)
    other_subjects = [
        subject
        for subject in _SUBJECT_PATTERN.findall(request.data)
        if not top_hypothesis or subject[1] != top_hypothesis[2]
    ]
    rejection_count = request.data.count("Rejected:")
    if request.task != "proposal" or len(other_subjects) <= rejection_count:
        return {"belief": 0, "test": None, "component": None}
    evidence, component = other_subjects[rejection_count]
    return _build_proposal(component, "other", evidence) | {"tests": [_build_signals_check(component)]}


def respond_correctly(request: ModelRequest) -> dict[str, Any]:
    """Make two tool calls for each open hypothesis, then agree with the top hypothesis."""
    hypothesis = _HYPOTHESIS_PATTERN.search(request.data)
    if request.task == "judge":
        return {"relevance": 0.9}
    if hypothesis is None or hypothesis[5] is None:
        return {"belief": 0, "test": None, "component": None}
    _, component, mechanism, _, evidence = hypothesis.groups()
    if request.task == "probe":
        logs = {"tool": "logs", "arguments": {"component": component, "contains": "error"}, "expect": "error"}
        return {
            "belief": 0.5,
            "test": [_build_signals_check(component), logs, None][min(2, request.data.count("Result:"))],
        }
    return _build_proposal(component, mechanism, evidence) | {"actions": [{"text": f"Restart {component}."}]}


def _build_proposal(component: str, mechanism: str, evidence: str) -> dict[str, Any]:
    descriptions = {"explanation": f"{component} departs from its baseline.", "fix": f"Roll {component} back."}
    return descriptions | {"component": component, "mechanism": mechanism, "evidence": [evidence], "confidence": 0.99}


def _build_signals_check(component: str) -> dict[str, Any]:
    return {"tool": "signals", "arguments": {"component": component}, "expect": component}


async def investigate_all(
    cases: Sequence[Case], scripts: Sequence[Script], count_tokens: TokenCounter
) -> list[tuple[Result, str]]:
    """Return each case's result and the first digest sent to an expert. An expert's seed is its index in `scripts`."""
    with (
        TemporaryDirectory() as temp_directory,
        serve_scripted_model(lambda request: scripts[request.body["seed"]](request), count_tokens) as model,
    ):
        model_settings = {
            "models": {"m": {"model": "scripted", "base_url": model.url, "context": 128_000, "retries": 0}},
            "experts": {
                script.__name__: {"model": "m", "seed": seed, "requests_per_minute": 1e6}
                for seed, script in enumerate(scripts)
            },
            "spending": {"tokens_per_day": 10**9, "cache_hours": 0},
        }
        outcomes = []
        async with run_in_process(
            Settings.model_validate({"data": temp_directory, **(model_settings if scripts else {})})
        ) as ruleout:
            for _, path in cases:
                result = await LocalClient(ruleout).investigate_path(path)
                outcomes.append(
                    (result, next((request.data for request in model.requests if request.task == "proposal"), ""))
                )
                model.requests.clear()
        return outcomes


async def measure_experts(cases: Sequence[Case], count_tokens: TokenCounter) -> None:
    baseline_results = [result for result, _ in await investigate_all(cases, (), count_tokens)]
    print(f"{len(cases)} cases. No model: top-1 {_compute_top1(cases, baseline_results):.3f}", flush=True)
    for scripts in ((respond_with_fabrication, respond_with_error, respond_with_wrong_cause), (respond_correctly,)):
        results, digests = zip(*await investigate_all(cases, scripts, count_tokens), strict=True)
        pairs = zip(baseline_results, results, strict=True)
        changed_count = sum(
            (baseline.suspects, baseline.root_cause) != (revised.suspects, revised.root_cause)
            for baseline, revised in pairs
        )
        answers = [answer for result in results if result.consultation for answer in result.consultation.answers]
        for name in (script.__name__ for script in scripts):
            expert_answers = [answer for answer in answers if answer.expert == name]
            print(
                f"Expert {name!r}: {sum(answer.cause is not None for answer in expert_answers)} "
                f"of {len(expert_answers)} answers passed with a cause"
            )
        print(f"  top-1 {_compute_top1(cases, results):.3f}; {changed_count} verdicts changed", flush=True)
    sizes = [count_tokens(digest) for digest in digests]
    faulty_digests = [
        (label.component, digest) for (label, _), digest in zip(cases, digests, strict=True) if label.component
    ]
    mention_count = sum(
        any(contains_name(text, name) for _, text in _EVIDENCE_PATTERN.findall(digest))
        for name, digest in faulty_digests
    )
    print(f"Digest: median {median(sizes):.0f} tokens, at most {max(sizes)}")
    print(
        f"Its evidence names the labelled component in {mention_count} of {len(faulty_digests)} "
        f"({mention_count / max(1, len(faulty_digests)):.1%})"
    )
    input_tokens = [result.cost.input_tokens for result in results if result.cost]
    print(f"Input tokens with the diligent expert: median {median(input_tokens):.0f}, at most {max(input_tokens)}")


def _compute_top1(cases: Sequence[Case], results: Sequence[Result]) -> float:
    pairs = [(label.component, result) for (label, _), result in zip(cases, results, strict=True) if label.component]
    return sum(any(suspect.component == name for suspect in result.suspects[:1]) for name, result in pairs) / max(
        1, len(pairs)
    )


def _create_token_counter(tokenizer: str | None) -> TokenCounter:
    if tokenizer is None:
        return estimate_tokens
    from tokenizers import Tokenizer  # noqa: PLC0415

    loaded_tokenizer = Tokenizer.from_pretrained(tokenizer).compile()
    return lambda text: len(loaded_tokenizer.encode(text).ids)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--tokenizer", help="a Hugging Face model to count with; by default Ruleout's own estimate")
    parser.add_argument("--every", type=int, default=1, help="take only every n-th case")
    options = parser.parse_args()
    selected_cases = [case for suite in options.suites for case in read_suite(suite).cases][:: options.every]
    asyncio.run(measure_experts(selected_cases, _create_token_counter(options.tokenizer)))
