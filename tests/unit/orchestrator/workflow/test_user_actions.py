import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.messages import Acted, ExtractFeatures, Finished, Scored, Stage, StageMessage, decode_message
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Mode
from ruleout.model.user_actions import (
    ChooseHypothesis,
    ConfirmAspect,
    ExtendWindow,
    Resume,
    ReviewVerdict,
    SetCheckOutcome,
    SkipRequest,
    SuggestHypothesis,
    SupplyData,
)
from ruleout.model.verdict import Verdict
from ruleout_orchestrator.workflow.projection import build_result
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.unit.orchestrator.workflow.test_machine import (
    INVESTIGATION_ID,
    OPEN_EVENT,
    FakeServices,
    build_deadline_event,
)


def build_cause(component):
    return {"component": component, "mechanism": "slow_code"}


def build_action_event(action, number=0):
    snapshot = f"paste-{number}" if isinstance(action, SupplyData) else None
    return Acted(
        investigation=INVESTIGATION_ID, id=str(number), by="ana", at=OPEN_EVENT.at, act=action, snapshot=snapshot
    )


class StableServices(FakeServices):
    """Fake services that propose the same candidates in every round, as agents do when the data is unchanged."""

    def handle_task(self, task):
        return super().handle_task(task.model_copy(update={"round": 1})).model_copy(update={"round": task.round})


def deliver_events(state, events, pick_event=lambda pending_events: pending_events.pop(0), services=None):
    pending_events, sent_messages = list(events), []
    while pending_events:
        state, tasks = apply_event(state, decode_message(pick_event(pending_events).model_dump_json()))
        sent_messages += tasks
        pending_events += [
            (services or StableServices()).handle_task(task) for task in tasks if isinstance(task, StageMessage)
        ]
    return state, sent_messages


def run_until_idle(mode=Mode.AUTO, **options):
    return deliver_events(None, [OPEN_EVENT.model_copy(update={"mode": mode})], **options)[0]


ACTIONS = [
    ChooseHypothesis(**build_cause("c1-1")),
    ChooseHypothesis(**build_cause("c1-0")),
    SuggestHypothesis(**build_cause("other")),
    SupplyData(text="a line"),
    SkipRequest(request="logs:c1-0"),
    ExtendWindow(minutes=120),
    SetCheckOutcome(**build_cause("c1-0"), prediction="p", held=False),
    ConfirmAspect(aspect="what"),
    ReviewVerdict(decision="modify", **build_cause("c1-2")),
]


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.randoms(use_true_random=True), st.sampled_from(Mode), st.lists(st.sampled_from(ACTIONS), max_size=4))
def test_final_verdict_is_independent_of_action_timing_and_duplicates(rng, mode, actions):
    events = [build_action_event(action, number) for number, action in enumerate([*actions, Resume()])]
    expected = run_until_idle(mode)
    for event in events:
        expected, _ = deliver_events(expected, [event])

    delivered_events = []

    def pick_random_event(pending_events):
        if delivered_events and len(delivered_events) < 150 and rng.random() < 0.3:
            return rng.choice(delivered_events)
        delivered_events.append(pending_events.pop(rng.randrange(len(pending_events))))
        return delivered_events[-1]

    state, tasks = apply_event(None, OPEN_EVENT.model_copy(update={"mode": mode}))
    state, _ = deliver_events(state, [*map(StableServices().handle_task, tasks), *events], pick_random_event)

    assert (state.status, state.revising, len(state.action_events)) == ("concluded", False, len(events))
    assert state.verdict == expected.verdict


def test_guided_investigation_has_no_root_cause_when_all_choices_are_refuted():
    services = StableServices(valid_components=())
    state = run_until_idle(Mode.GUIDED, services=services)
    for number in range(3):
        choices = build_result(state).choices
        assert (state.status, state.is_in_progress, len(choices)) == ("waiting", False, 3 - number)
        state, _ = deliver_events(
            state,
            [build_action_event(ChooseHypothesis(**build_cause(choices[0].component)), number)],
            services=services,
        )
    assert (state.status, state.verdict.root_cause) == ("concluded", None)


def test_previous_verdict_is_shown_during_revision():
    initial_state = run_until_idle()
    state, sent_messages = apply_event(initial_state, build_action_event(ExtendWindow(minutes=120)))
    result = build_result(state)
    assert (result.status, result.revising, result.root_cause) == ("concluded", True, initial_state.verdict.root_cause)
    assert {message.scope.seconds_before for message in sent_messages if isinstance(message, ExtractFeatures)} == {7200}


@pytest.mark.parametrize(
    ("action", "revision"), [(ExtendWindow(minutes=120), 1), (SuggestHypothesis(**build_cause("other")), 2)]
)
def test_revision_increments_only_when_verdict_changes(action, revision):
    _, sent_messages = deliver_events(run_until_idle(), [build_action_event(action)])
    assert [message.result.revision for message in sent_messages if isinstance(message, Finished)] == [revision]


def test_failed_revision_keeps_previous_verdict():
    initial_state = run_until_idle()
    state, _ = apply_event(initial_state, build_action_event(SuggestHypothesis(**build_cause("other"))))
    state, _ = apply_event(state, build_deadline_event(state))
    assert (state.stage, Cause(**build_cause("other")) in state.requested_causes) == (Stage.CONCLUDE, False)
    invalid_verdict = Scored(
        investigation=INVESTIGATION_ID, round=state.round, verdict=Verdict(), violations=("a breach",)
    )
    for event in (build_deadline_event(state), invalid_verdict):
        result = apply_event(state, event)[1][0].result
        assert (result.status, result.revising, result.root_cause) == (
            "concluded",
            False,
            initial_state.verdict.root_cause,
        )
        assert result.error
