"""The order of extraction, analysts, correlation and context, with missing replies and with live sources."""

from collections import Counter

import pytest

from ruleout.messages import (
    Conclude,
    Correlate,
    Disprove,
    ExtractFeatures,
    FollowUpRequest,
    HistoryRequest,
    Observe,
    Observed,
    ProposeHypotheses,
)
from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.model.incident import Incident, Scope
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.unit.orchestrator.workflow.test_machine import (
    INVESTIGATION_ID,
    OPEN_EVENT,
    FakeServices,
    build_deadline_event,
    run_workflow,
)

LIVE_OPEN_EVENT = OPEN_EVENT.model_copy(update={"scope": Scope(incident=Incident(service="c1-0"))})


def select_messages(messages, message_type):
    return [message for message in messages if isinstance(message, message_type)]


def run_without_pool(pool, open_event=OPEN_EVENT):
    """Run a workflow in which `pool` never replies. Each deadline is delivered twice, as the bus may do."""
    state, tasks = apply_event(None, open_event)
    sent_messages = []
    while state.is_in_progress:
        sent_messages += tasks
        replies = [FakeServices().handle_task(task) for task in tasks if task.key != pool]
        tasks = []
        for event in replies or [build_deadline_event(state)] * 2:
            state, new_tasks = apply_event(state, event)
            tasks += new_tasks
    return state, sent_messages


def test_context_analysts_follow_correlation_and_verdict_uses_correlated_reports():
    _, messages = run_workflow(FakeServices())
    assert [message.key for message in messages[:9]] == [
        "extractor",
        *sorted(DOMAIN_ANALYSTS),
        "reasoner",
        "architect",
        "sre",
    ]
    (task,) = select_messages(messages, Conclude)
    assert Counter(report.examined[0] for report in task.reports) == {
        "correlated": 5,
        "seen-by-architect": 1,
        "seen-by-sre": 1,
    }


@pytest.mark.parametrize("open_event", [OPEN_EVENT, LIVE_OPEN_EVENT], ids=["files", "live"])
def test_unresponsive_analyst_is_blind_spot_and_missing_from_every_later_task(open_event):
    state, messages = run_without_pool("network", open_event)

    assert [blind_spot.analyst for blind_spot in state.blind_spots] == ["network"]
    assert state.verdict.root_cause.component == "c1-0"
    assert "sre" in {task.analyst for task in select_messages(messages, Observe)}
    tasks = select_messages(messages, Correlate | ProposeHypotheses | Disprove)
    assert {task.parameters.failed_analysts for task in tasks} == {("network",)}
    assert apply_event(state, Observed(investigation=INVESTIGATION_ID, analyst="network")) == (state, [])


@pytest.mark.parametrize("open_event", [OPEN_EVENT, LIVE_OPEN_EVENT], ids=["files", "live"])
def test_analysts_run_when_extractor_is_unresponsive(open_event):
    state, _ = run_without_pool("extractor", open_event)
    assert (state.verdict.root_cause.component, state.blind_spots) == ("c1-0", ())


def test_lower_threshold_correlates_stored_findings_again():
    _, messages = run_workflow(FakeServices(valid_components=()))
    assert [task.attempt for task in select_messages(messages, Correlate)] == [1, 2, 3]
    assert len(select_messages(messages, ExtractFeatures)) == 1
    assert len(select_messages(messages, Observe)) == len(Analyst)


def test_live_investigation_fetches_history_then_follow_ups_then_logs_of_suspects():
    history = HistoryRequest(metrics=("cpu",), components=("c1-0",))

    class RequestingServices(FakeServices):
        def handle_task(self, task):
            reply = super().handle_task(task)
            if not isinstance(task, Correlate):
                return reply
            follow_ups = (FollowUpRequest(component="c3-1", reason="it is slow", weight=1),)
            reports = [report.model_copy(update={"follow_ups": follow_ups}) for report in reply.reports]
            return reply.model_copy(update={"reports": tuple(reports), "history": history})

    _, messages = run_workflow(RequestingServices(valid_components=("c3-0",)), open_event=LIVE_OPEN_EVENT)

    assert [
        (task.parameters.history, task.scope.follow_ups, task.parameters.suspects)
        for task in select_messages(messages, ExtractFeatures)
    ] == [(None, (), ()), (history, (), ()), (history, (("c3-1",),), ()), (history, (("c3-1",),), ("c3-0", "c3-2"))]
    assert {task.parameters.suspects for task in select_messages(messages, Disprove)} == {("c3-0", "c3-2")}
    assert [task.analyst for task in select_messages(messages, Observe)].count("sre") == 1


@pytest.mark.parametrize("analysts", [list(Analyst), list(Analyst)[::-1]], ids=["context last", "context first"])
def test_event_log_without_extraction_or_correlation_replays(analysts):
    state, _ = apply_event(None, LIVE_OPEN_EVENT)
    for analyst in analysts:
        state, tasks = apply_event(state, Observed(investigation=INVESTIGATION_ID, analyst=analyst))
    for _ in ("orient", "decide"):
        state, tasks = apply_event(state, FakeServices().handle_task(tasks[0]))
    for cause in state.shortlist:
        state, tasks = apply_event(state, FakeServices().handle_task(Disprove(**state.task_fields, cause=cause)))
    state, _ = apply_event(state, FakeServices().handle_task(tasks[0]))
    assert state.verdict.root_cause.component == "c1-0"
