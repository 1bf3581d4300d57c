"""An analysis that cannot run is retried and then fails. A partial one concludes with a blind spot."""

import asyncio
from pathlib import Path

import pytest

from ruleout.messages import Acted, AnalysisFailed, Disprove, ExtractFeatures, Finished, decode_message
from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.user_actions import ExtendWindow, SuggestHypothesis
from ruleout_agents.workers.fallbacks import PoolGuard
from ruleout_orchestrator.workflow.failures import MAX_RETRY_COUNT, escalate_failure
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.unit.orchestrator.workflow.test_machine import OPEN_EVENT, FakeServices, build_deadline_event, run_workflow

SERVICES = FakeServices(valid_components=("c1-0", "c2-0"))
SAMPLE_PATH = Path(__file__).parents[3] / "formats/outages/analysis-failed.json"


def run_with_faults(is_faulty, fault):
    """Return the final state and the log of a workflow in which tasks fail or time out if `is_faulty(task)`.

    Every event is delivered twice. The log must replay to the same state.
    """
    state, tasks = apply_event(None, OPEN_EVENT)
    log = [OPEN_EVENT]
    while state.is_in_progress:
        events = [SERVICES.handle_task(task) for task in tasks if not is_faulty(task)]
        if fault == "failure":
            for task in filter(is_faulty, tasks):
                events += asyncio.run(PoolGuard(None).handle_exhausted_retries(task))
        tasks = []
        for event in (events or [build_deadline_event(state)]) * 2:
            new_state, messages = apply_event(state, event)
            if failure := escalate_failure(state, event, new_state):
                new_state, messages = apply_event(state, failure)
            if new_state is not state:
                log.append(failure or event)
            state = new_state
            tasks += [message for message in messages if not isinstance(message, Finished)]
    replayed_state = None
    for event in log:
        replayed_state, _ = apply_event(replayed_state, decode_message(event.model_dump_json()))
    assert replayed_state == state
    return state, log


def list_retry_flags(log):
    return [event.will_retry for event in log if isinstance(event, AnalysisFailed)]


@pytest.mark.parametrize("fault", ["failure", "timeout"])
@pytest.mark.parametrize(
    ("task_type", "expected_error"),
    [
        ("Observe", "the data was not analyzed"),
        ("Correlate", "findings were not compared"),
        ("ProposeHypotheses", "no hypotheses were proposed"),
        ("Shortlist", "no hypotheses were chosen"),
        ("Disprove", "no hypothesis was tested"),
        ("Conclude", "the scorer"),
    ],
)
def test_step_that_never_runs_is_retried_and_then_fails(task_type, expected_error, fault):
    state, log = run_with_faults(lambda task: task.type == task_type, fault)
    assert (state.status, state.verdict) == ("failed", None)
    assert expected_error in state.error
    assert list_retry_flags(log) == [True] * MAX_RETRY_COUNT + [False]


def test_failed_extraction_does_not_reach_the_analysts():
    state, log = run_with_faults(lambda task: isinstance(task, ExtractFeatures), "failure")
    assert state.status == "failed"
    assert {event.type for event in log} == {"OpenInvestigation", "AnalysisFailed"}


@pytest.mark.parametrize("fault", ["failure", "timeout"])
def test_successful_retry_leaves_no_blind_spot(fault):
    state, log = run_with_faults(lambda task: task.key in DOMAIN_ANALYSTS and task.round == 1, fault)
    assert (state.status, state.blind_spots, state.parameters.failed_analysts) == ("concluded", (), ())
    assert not any(report.is_failure for report in state.analyst_reports)
    assert list_retry_flags(log) == [True]


@pytest.mark.parametrize("fault", ["failure", "timeout"])
@pytest.mark.parametrize(
    "is_faulty",
    [
        lambda task: task.key == "network",
        lambda task: isinstance(task, Disprove) and task.cause.component.endswith("-1"),
    ],
    ids=["one analyst", "one test"],
)
def test_partial_analysis_concludes_with_blind_spot(is_faulty, fault):
    state, log = run_with_faults(is_faulty, fault)
    assert (state.status, state.verdict.root_cause.component[-2:]) == ("concluded", "-0")
    assert len(state.verdict.blind_spots) == 1
    assert list_retry_flags(log) == ([True] if fault == "timeout" else [])


@pytest.mark.parametrize("pool", ["network", "reasoner"])
def test_one_lost_task_leaves_no_blind_spot(pool):
    def is_lost(task):
        is_selected = task.type == "Observe" or (isinstance(task, Disprove) and task.cause.component == "c1-1")
        return is_selected and (task.key, task.round) == (pool, 1)

    state, log = run_with_faults(is_lost, "timeout")
    assert (state.status, state.blind_spots, list_retry_flags(log)) == ("concluded", (), [True])


def test_stored_failure_event_replays():
    state, _ = apply_event(None, OPEN_EVENT)
    state, (task,) = apply_event(state, decode_message(SAMPLE_PATH.read_bytes()))
    assert (task.type, task.round, state.retry_count) == ("ExtractFeatures", 2, 1)


def test_failed_revision_keeps_verdict_and_next_user_action_analyzes_again():
    def build_action(name, action):
        return Acted(investigation="abc", id=name, by="ada", at=OPEN_EVENT.at, act=action)

    concluded_state, _ = run_workflow(FakeServices())
    state, _ = apply_event(concluded_state, build_action("first", ExtendWindow(minutes=90)))
    state, _ = apply_event(state, AnalysisFailed(investigation="abc", round=state.round, stage="observe", error="down"))
    assert (state.status, state.verdict, state.error) == ("concluded", concluded_state.verdict, "down")
    _, messages = apply_event(state, build_action("second", SuggestHypothesis(component="db", mechanism="slow_query")))
    assert isinstance(messages[0], ExtractFeatures)
