import json
import re
import sys

import pytest
from markdown_it import MarkdownIt

from ruleout_cli.main import main
from tests.support.incident_builder import IncidentBuilder, from_onset
from tests.support.markup import MARKUP_COMPONENT, HtmlDocument, write_markup_incident

SECTIONS = [
    "Timeline",
    "Hypotheses considered",
    "Evidence evaluation",
    "Ruled-out hypotheses",
    "Primary root cause",
    "Contributing factors",
    "Remaining uncertainty",
    "Confidence summary",
]


@pytest.fixture
def ruleout(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RULEOUT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("COLUMNS", "200")

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["ruleout", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or 0, *capsys.readouterr()

    return run_cli


@pytest.fixture
def incident(tmp_path):
    return IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6}).write(tmp_path / "incident")


def test_demo_finds_recorded_fault_and_rules_out_release(ruleout):
    code, out, _ = ruleout("demo")
    assert code == 0
    assert "rates is slow on the network" in out.splitlines()[0]
    assert "mailer" in out.partition("Ruled out")[2]


def test_json_output_contains_contract_fields(ruleout, incident):
    code, out, err = ruleout("investigate", incident, "--format", "json")
    result = json.loads(out)

    assert (code, err, out.count("\n")) == (0, "", 1)
    assert (result["status"], result["revision"], result["similar"]) == ("concluded", 1, [])
    assert result["root_cause"].keys() >= {"component", "mechanism", "confidence", "detail"}
    assert result["suspects"][0].keys() >= {"component", "mechanism", "probability"}
    first = result["hypotheses"][0]
    assert (first["id"], first["component"], first["mechanism"], first["category"]) == (
        "H1",
        "index",
        "cpu_saturation",
        "resource",
    )
    assert first["checks"][0].keys() >= {"prediction", "outcome", "evidence"}
    assert {evidence["id"] for evidence in result["evidence"]} >= {*first["evidence_for"], *first["evidence_against"]}
    assert all(evidence["summary"] and evidence["source"] and evidence["query"] for evidence in result["evidence"])


@pytest.mark.parametrize("builder", [IncidentBuilder(), IncidentBuilder(failures={"cart": 9})])
def test_markdown_output_orders_sections_and_lists_for_and_against(ruleout, tmp_path, builder):
    _, out, _ = ruleout("investigate", builder.write(tmp_path / "case"), "--format", "markdown")
    assert re.findall(r"^## (.*)", out, re.MULTILINE)[: len(SECTIONS)] == SECTIONS
    assert out.count("### H") == out.count("For:\n\n- ") == out.count("Against:\n\n- ") >= 3


def test_text_and_markdown_output_escape_markup(ruleout, tmp_path):
    markup = "[red]x[/] <b>y</b> [a](http://b.example) *z* | \x1b[2J\n## Injected"
    directory = IncidentBuilder(failures={"cart": 9}, changes=[(from_onset(-60), "cart", "release", markup)]).write(
        tmp_path / "case"
    )

    _, text, _ = ruleout("investigate", directory, "--title", markup)
    _, markdown, _ = ruleout("investigate", directory, "--title", markup, "--format", "markdown")

    assert "[red]x[/]" in text
    assert "\x1b" not in text + markdown
    assert not re.search("<b>|<a |<em>|<h2>Injected", MarkdownIt().enable("table").render(markdown))


def test_html_output_is_self_contained_and_escapes_markup(ruleout, tmp_path):
    code, out, _ = ruleout("investigate", write_markup_incident(tmp_path / "incident"), "--format", "html")

    page = HtmlDocument(out)
    assert code == 0 and out.isascii()
    assert page.active_elements == [] and page.get_attribute_values("src") == page.get_attribute_values("action") == []
    assert all(href.startswith("#") for href in page.get_attribute_values("href"))
    assert f"A change to {MARKUP_COMPONENT} broke it" in page.text


def test_html_output_rejects_multiple_incidents(ruleout, incident):
    code, out, err = ruleout("investigate", incident, incident, "--format", "html")
    assert (code, out) == (2, "") and "one incident" in err


def test_postmortem_uses_stored_verdict_and_escapes_markup(ruleout, tmp_path):
    result = json.loads(ruleout("investigate", write_markup_incident(tmp_path / "incident"), "--format", "json")[1])

    code, draft, _ = ruleout("report", result["id"], "--postmortem")

    page = HtmlDocument(MarkdownIt().enable("table").render(draft))
    assert code == 0 and "\x1b" not in draft
    assert {tag for tag, _ in page.elements}.isdisjoint({"a", "b", "img", "script", "strong"})
    assert f"A change to {MARKUP_COMPONENT} broke it" in page.text and "No responder has confirmed this" in page.text
    assert "The alert fired 1 min 30 s after the first sign" in draft


def test_investigate_reports_each_invalid_path_and_exits_with_2(ruleout, incident, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "metrics.csv").write_text("time,component,metric\n2026-03-12T10:00:00Z,web,cpu\n")

    code, out, err = ruleout("investigate", "missing", incident, "empty", "broken", "--format", "json")

    assert code == 2
    assert [json.loads(line)["status"] for line in out.splitlines()] == ["failed", "concluded", "failed", "failed"]
    missing, empty, broken = err.splitlines()
    assert "missing" in missing
    assert "empty" in empty
    assert "metrics.csv" in broken
    assert "value" in broken


def test_investigate_reports_corrupt_file_as_blind_spot(ruleout, incident):
    (incident / "spans.parquet").write_bytes(b"PAR1 cut short")
    code, out, _ = ruleout("investigate", incident, "--format", "json")
    result = json.loads(out)
    assert (code, result["root_cause"]["component"]) == (0, "index")
    assert any("spans.parquet" in penalty["reason"] for penalty in result["penalties"])


def test_list_and_show_return_stored_result(ruleout, incident):
    result = json.loads(ruleout("investigate", incident, "--format", "json")[1])

    assert result["id"] in ruleout("list")[1]
    assert json.loads(ruleout("show", result["id"][:6], "--format", "json")[1]) == result
    assert result["evidence"][0]["query"] in ruleout("show", result["id"])[1]
    code, _, err = ruleout("show", "zzz")
    assert (code, err.count("\n")) == (2, 1)


@pytest.fixture
def suite(tmp_path):
    IncidentBuilder(failures={"cart": 9}).write(tmp_path / "suite" / "cases" / "one")
    IncidentBuilder(failures={"index": 9}).write(tmp_path / "suite" / "cases" / "two")
    IncidentBuilder().write(tmp_path / "suite" / "cases" / "three")
    labels = (
        "case,component,fault,mechanisms\none,cart,bug,code_error|bad_release\ntwo,rates,bug,code_error\nthree,,none,\n"
    )
    (tmp_path / "suite" / "labels.csv").write_text(labels)
    return tmp_path / "suite"


def test_eval_reports_metrics_and_misses(ruleout, suite):
    code, out, _ = ruleout("eval", suite, "--format", "json")
    evaluation = json.loads(out)

    assert code == 0
    assert [evaluation["overall"][key] for key in ("cases", "top1", "joint", "quiet_root_cause")] == [3, 0.5, 0.5, 0]
    (miss,) = evaluation["misses"]
    assert (miss["label"]["case"], miss["first"]["component"]) == ("two", "index")
    assert "index" in ruleout("eval", suite)[1].partition("Misses")[2]
    assert "No investigations" in ruleout("list")[1]


def test_eval_accepts_labels_exported_from_spreadsheet(ruleout, suite):
    expected = json.loads(ruleout("eval", suite, "--format", "json")[1])["reliability"]
    labels = suite / "labels.csv"
    labels.write_text(
        "\ufeffOur incidents\r\n\r\n" + labels.read_text().replace(",", "; ").replace("case", "Case") + ";;;\r\n"
    )
    assert json.loads(ruleout("eval", suite, "--format", "json")[1])["reliability"] == expected


def test_eval_rejects_label_for_missing_case(ruleout, suite):
    (suite / "labels.csv").write_text("case,component\n../elsewhere,cart\n")
    code, _, err = ruleout("eval", suite)
    assert code == 2
    assert "labels.csv, line 2" in err


def test_eval_accepts_weights_from_fit_command(ruleout, suite, tmp_path):
    (tmp_path / "weights.toml").write_text(ruleout("fit", suite)[1])
    assert ruleout("eval", suite, "--weights", "weights.toml")[0] == 0
    assert ruleout("eval", suite, "--weights", suite / "labels.csv")[0] == 2
