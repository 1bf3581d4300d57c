import pytest

from benchmarks.scripted_model import RawResponse
from ruleout.errors import InputError
from ruleout_gateway.application.answering import generate_answer
from ruleout_gateway.reports.message_text import get_refuting_check
from tests.support.scripted_experts import build_script, find_evidence_id, run_with_experts


async def test_question_is_answered_from_verdict_without_model(slow_incident):
    ruled_out = next(
        hypothesis
        for hypothesis in slow_incident.baseline.hypotheses
        if hypothesis.status == "ruled_out" and get_refuting_check(hypothesis).evidence
    )

    reply = await generate_answer(
        slow_incident.baseline, f"Why not {ruled_out.mechanism} on {ruled_out.component}?", None
    )

    assert f"was ruled out: {get_refuting_check(ruled_out).finding}" in reply.answer
    assert set(get_refuting_check(ruled_out).evidence) <= {item.id for item in reply.evidence}
    assert reply.model is None


async def test_generic_question_returns_root_cause(slow_incident):
    assert (
        slow_incident.baseline.top_hypothesis.claim
        in (await generate_answer(slow_incident.baseline, "So what now?", None)).answer
    )


async def test_model_answer_includes_evidence_after_validation(slow_incident, tmp_path):
    def respond_with_citation(request):
        return {"answer": "The CPU of rates rose.", "evidence": [find_evidence_id(request, "cpu_cores rose")]}

    async with run_with_experts(tmp_path, build_script(question=[{"answer": "See E99."}, respond_with_citation])) as (
        ruleout,
        requests,
    ):
        reply = await generate_answer(
            slow_incident.baseline, "Was it the CPU? My password=hunter2-Zq81", ruleout.application.model_answerer
        )
        cost = await ruleout.llm_client.budget_tracker.get_cost(slow_incident.baseline.id)

    assert (reply.answer, reply.model, cost.agents["question"].calls) == ("The CPU of rates rose.", "scripted", 2)
    assert "cpu_cores rose" in reply.evidence[0].summary
    assert "hunter2" not in requests[0].text + reply.question


@pytest.mark.parametrize(
    "model_reply", [{"answer": "It hit 987654.", "evidence": ["E1"]}, {"answer": "Aliens."}, "?", RawResponse(500)]
)
async def test_invalid_model_answer_falls_back_to_verdict_lookup(slow_incident, tmp_path, model_reply):
    async with run_with_experts(tmp_path, build_script(question=model_reply)) as (ruleout, _):
        reply = await generate_answer(slow_incident.baseline, "Why?", ruleout.application.model_answerer)

    assert reply.note
    assert reply.model_copy(update={"note": None}) == await generate_answer(slow_incident.baseline, "Why?", None)


@pytest.mark.parametrize("question", [" ", "x" * 1001])
async def test_empty_or_oversized_question_is_rejected(slow_incident, question):
    with pytest.raises(InputError, match="from 1 to 1000"):
        await generate_answer(slow_incident.baseline, question, None)
