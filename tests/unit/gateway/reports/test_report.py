import pytest
from rich.console import Console

from ruleout.model.consultation import AuditedFix, Consultation, Cost, ExpertAnswer, LlmUsage
from ruleout.model.context import SimilarIncident
from ruleout.model.hypothesis import Statement
from ruleout.model.passage import Passage
from ruleout.model.verdict import HypothesisStatus
from ruleout_gateway.reports import message_text, terminal
from ruleout_gateway.reports.html import standalone
from tests.support.incident_builder import ONSET, IncidentBuilder, run_investigation
from tests.support.markup import MARKUP, HtmlDocument


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    return run_investigation(IncidentBuilder(failures={"orders": 12}).write(directory / "incident"), directory / "data")


def render_report(result, **changes):
    return HtmlDocument(standalone.render_html_report(result.model_copy(update=changes)))


def test_report_shows_experts_and_cost_but_not_rejected_fix(result):
    scores = {"syntax": 1, "safety": 1, "relevance": 1, "score": 1, "faults": ()}
    consultation = Consultation(
        note="One expert agrees",
        answers=(
            ExpertAnswer(
                expert="one", passed=True, cause=result.top_hypothesis, weight=1, explanation=Statement(text=MARKUP)
            ),
            ExpertAnswer(expert="two", problems=("E99 does not exist",)),
        ),
        actions=(AuditedFix(text="Look at it", command="kubectl get pods", **scores),),
        rejected_actions=(AuditedFix(text="Remove it", command="kubectl delete ns shop", **scores),),
    )
    spend = {"calls": 2, "input_tokens": 4000, "output_tokens": 200, "dollars": 0.0123}

    page = render_report(result, consultation=consultation, cost=Cost(**spend, agents={"one": LlmUsage(**spend)}))

    for expected_text in ("One expert agrees", "E99 does not exist", "kubectl get pods", "4,200 tokens", "$0.0123"):
        assert expected_text in page.text
    assert "kubectl delete" not in page.text and page.active_elements == []


def test_only_http_url_is_rendered_as_link(result):
    links = ("javascript:alert(1)", "data:text/html,x", 'https://wiki.test/a"onclick="x')
    page = render_report(
        result, knowledge=tuple(Passage(source="wiki", title="Runbook", text="Do", link=link) for link in links)
    )
    assert [attributes for _, attributes in page.active_elements] == [{"href": links[2], "rel": "noreferrer"}]


def test_report_shows_similar_incident_with_its_cause(result):
    similar_incident = SimilarIncident(
        id="1", title="Orders fail", at=ONSET, similarity=0.9, component="orders", mechanism="oom_kill"
    )
    page = render_report(result, similar=(similar_incident, SimilarIncident(id="2")))
    assert "90% alike 12 Mar 2026 · orders: OOM kill" in page.text


def test_report_warns_about_few_hypotheses(result):
    assert "Few rivals were tested" not in render_report(result).text
    assert "Few rivals were tested" in render_report(result, hypotheses=result.hypotheses[:1]).text


def test_ruled_out_hypothesis_shows_refuting_check(result):
    ruled_out = next(hypothesis for hypothesis in result.hypotheses if hypothesis.status == "ruled_out")
    check = next(check for check in ruled_out.checks if check.outcome == "refuted" and check.decisive)
    assert f"Ruled out {check.prediction}? No: {check.finding}" in render_report(result).text


def test_inconclusive_report_shows_top_hypothesis_once_with_detail(result, capsys):
    top_hypothesis = result.top_hypothesis.model_copy(
        update={"status": HypothesisStatus.POSSIBLE, "confidence": 0.3, "detail": "Its own grounds"}
    )
    inconclusive_result = result.model_copy(update={"root_cause": None, "hypotheses": (top_hypothesis,)})

    Console(width=200).print(terminal.render_terminal_report(inconclusive_result))

    assert capsys.readouterr().out.count(top_hypothesis.claim) == 1
    assert message_text.list_reasons(inconclusive_result)[0] == Statement(
        text="Its own grounds", evidence=top_hypothesis.evidence_for[:1]
    )
