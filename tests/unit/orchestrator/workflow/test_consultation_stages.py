from dataclasses import replace

import pytest

from ruleout.messages import Consulted, DeadlinePassed, OpenInvestigation, Scored, Stage
from ruleout.model import consultation
from ruleout.model.incident import Incident, Mode, Scope
from ruleout.model.verdict import Verdict
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.support.incident_builder import ONSET


def advance_to_conclusion(mode=Mode.AUTO):
    scope = Scope(incident=Incident())
    state, _ = apply_event(None, OpenInvestigation(investigation="i", title="", scope=scope, at=ONSET, mode=mode))
    scored = Scored(investigation="i", verdict=Verdict(uncertainty=0.3), experts=("ada", "bo"))
    return apply_event(replace(state, stage=Stage.CONCLUDE), scored)


def build_consulted_event(expert):
    answer = consultation.ExpertAnswer(expert=expert, passed=True)
    return Consulted(investigation="i", expert_result=consultation.ExpertResult(answer=answer))


def test_verdict_is_published_before_experts_are_consulted():
    assert [message.type for message in advance_to_conclusion()[1]] == ["Finished", "Consult", "Consult"]


def test_observe_mode_consults_no_expert():
    assert [message.type for message in advance_to_conclusion(Mode.OBSERVE)[1]] == ["Finished"]


@pytest.mark.parametrize("expert", ["ada", "stranger"])
def test_duplicate_or_unrequested_expert_answer_is_ignored(expert):
    state, _ = apply_event(advance_to_conclusion()[0], build_consulted_event("ada"))

    assert apply_event(state, build_consulted_event(expert)) == (state, [])


def test_workflow_continues_after_consult_and_vote_deadlines():
    state, _ = apply_event(advance_to_conclusion()[0], build_consulted_event("bo"))

    state, [vote] = apply_event(state, DeadlinePassed(investigation="i", stage=Stage.CONSULT))
    assert [(expert_result.answer.expert, expert_result.answer.passed) for expert_result in vote.expert_results] == [
        ("ada", False),
        ("bo", True),
    ]
    assert apply_event(state, build_consulted_event("ada")) == (state, [])
    _, [finished] = apply_event(state, DeadlinePassed(investigation="i", stage=Stage.VOTE))

    assert (finished.result.is_finished, finished.result.uncertainty, finished.result.consultation.awaited) == (
        True,
        0.3,
        (),
    )
