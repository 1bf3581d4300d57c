import json
import re
from pathlib import Path
from threading import Thread

import pytest
import yaml

from examples.freight import api
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.model.evidence import Citation
from ruleout.model.incident import Incident
from ruleout.model.playbook import Expectation
from ruleout.ports.tools import ToolResult
from ruleout_agents.playbooks.expectations import evaluate_expectation
from ruleout_cli.client.factory import open_client
from ruleout_gateway.application.playbooks import load_playbooks, match_playbook
from ruleout_gateway.reports import markdown
from ruleout_scorer.verdict.validation import find_protocol_violations

EXAMPLE_DIRECTORY = Path(api.__file__).parent
PLAYBOOK = EXAMPLE_DIRECTORY / "stuck-load.yaml"
SOURCES = yaml.safe_load((EXAMPLE_DIRECTORY / "ruleout.yaml").read_text())["sources"]


@pytest.fixture
def investigate(tmp_path):
    async def run_investigation(ticket, playbook=PLAYBOOK):
        source = SOURCES["freight"] | {"url": f"http://127.0.0.1:{server.server_port}", "timeout": 300, "retries": 0}
        settings = Settings(data=tmp_path, sources={"freight": source}, playbooks=[playbook], looking={"patience": 300})
        async with open_client(settings, with_workers=True) as client:
            result = await client.investigate_live(Incident(description=ticket))
        assert (result.status, find_protocol_violations(result)) == ("concluded", [])
        return result

    with api.FreightServer(("127.0.0.1", 0), api.FreightRequestHandler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield run_investigation
        server.shutdown()


@pytest.mark.parametrize(
    ("load", "component"),
    [
        (4471, "partner-link"),
        (4472, "scraper"),
        (4473, "carrier-portal"),
        (4474, "subscription"),
        (4475, "load-reference"),
    ],
)
async def test_each_fault_is_confirmed_and_other_hypotheses_are_ruled_out(investigate, load, component):
    result = await investigate(f"Load {load} is stuck awaiting tracking")

    assert result.root_cause.component == component
    assert [hypothesis.status for hypothesis in result.hypotheses] == ["confirmed"] + ["ruled_out"] * 4
    assert all(hypothesis.evidence_against for hypothesis in result.hypotheses[1:])
    assert all(item.query.startswith("GET /") for item in result.evidence)


async def test_report_substitutes_identifiers_in_action(investigate):
    report = markdown.render_markdown_report(await investigate("no update on LOAD #4471; load 4471 is urgent"))

    assert "Ask redline to accept the data-sharing link with oakmill, then restart tracking of load 4471." in report


async def test_healthy_load_has_no_root_cause(investigate):
    result = await investigate("Load 4476 is stuck")

    assert result.root_cause is None
    assert {hypothesis.status for hypothesis in result.hypotheses} == {"ruled_out"}


async def test_two_simultaneous_faults_are_near_equal(investigate, monkeypatch):
    monkeypatch.setitem(api.RECORDS, "/subscriptions/oakmill", {"days_left": -1})

    result = await investigate("Load 4471 is stuck")

    assert {hypothesis.component for hypothesis in result.hypotheses[:2]} == {"partner-link", "subscription"}
    assert result.near_equal == ("H2",)


async def test_tool_failure_leaves_hypothesis_untested(investigate, monkeypatch):
    monkeypatch.delitem(api.RECORDS, "/links/oakmill/redline")

    result = await investigate("Load 4471 is stuck")

    top_hypothesis = result.hypotheses[0]
    assert (result.root_cause, top_hypothesis.component, top_hypothesis.checks[0].outcome) == (
        None,
        "partner-link",
        "untested",
    )
    assert any("The link is not active" in blind_spot and "404" in blind_spot for blind_spot in result.blind_spots)


async def test_unknown_load_is_reported(investigate):
    result = await investigate("Load 9999 is stuck")

    assert result.root_cause is None
    assert (
        "freight.load: no shipper or carrier or reference" in markdown.render_markdown_report(result).partition("##")[0]
    )
    assert any("the carrier is not known" in blind_spot for blind_spot in result.blind_spots)


async def test_root_cause_is_found_among_more_than_five_hypotheses(investigate, tmp_path):
    fields = yaml.safe_load(PLAYBOOK.read_text())
    fields["hypotheses"][:0] = [fields["hypotheses"][0] | {"component": f"a{number}"} for number in range(6)]
    (tmp_path / "long.yaml").write_text(yaml.safe_dump(fields))

    assert (await investigate("Load 4474 is stuck", tmp_path / "long.yaml")).root_cause.component == "subscription"


async def test_ticket_without_matching_playbook_is_rejected(investigate):
    with pytest.raises(InputError, match="no playbook fits"):
        await investigate("The invoice for load 4471 is wrong")


def test_ticket_with_two_identifiers_is_rejected():
    with pytest.raises(InputError, match="4471, 4472"):
        match_playbook(load_playbooks([PLAYBOOK], SOURCES), "Load 4471 and load 4472 are stuck")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_playbook_loads_with_windows_encoding_and_line_endings(tmp_path, encoding):
    (tmp_path / "saved.yml").write_text(PLAYBOOK.read_text(), encoding=encoding, newline="\r\n")

    assert load_playbooks([tmp_path], SOURCES) == load_playbooks([PLAYBOOK], SOURCES)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    action: Ask {carrier}", "    acton: Ask {carrier}", "hypotheses.0.acton: no such field"),
        ("code_error", "gremlins", "hypotheses.1.mechanism: Input should be"),
        (r"(\d+)", r"\d+", "identifiers.load: needs exactly one (group)"),
        (r"(\d+)", r"(\d+", "identifiers.load: not a regular expression"),
        ('{load: "{load}"}', "{load: {load}}", "enrich.0.arguments.load: give one value, and put a {name} in quotes"),
        ('{load: "{load}"}', '{load: "{carrier}"}', "enrich.0.arguments.load: {carrier} is not an identifier"),
        ("carrier.code", "carrier..code", "enrich.0.take.carrier: not a JMESPath"),
        ("freight.link", "freight.lnk", "hypotheses.0.checks.0.tool: the settings declare no tool freight.lnk"),
        (", differs_from: active}", "}", "hypotheses.0.checks.0.expect: give equals"),
        ("active}", "active}\n        decisive: false", "hypotheses.0.checks: needs a decisive check"),
        ("component: subscription", "component: partner-link", "hypotheses.3.component: an earlier hypothesis"),
        ("\nenrich:", "\nname: again\nenrich:", "line 7: name is given twice"),
        ("name: stuck-load", "name: [", "line "),
        ("name: stuck-load", "#" * 70_000, "over the limit of 64 KiB"),
    ],
    ids=range(14),
)
def test_invalid_playbook_is_rejected_with_file_field_and_reason(tmp_path, old, new, message):
    file = tmp_path / "ours.yaml"
    file.write_text(PLAYBOOK.read_text().replace(old, new, 1))

    with pytest.raises(InputError, match=re.escape(f"{file}: {message}")):
        load_playbooks([file], SOURCES)


@pytest.mark.parametrize(
    ("expectation", "body", "status", "outcome"),
    [
        ({"field": "id", "equals": "4471"}, {"id": 4471.0}, "found", "held"),
        ({"field": "up", "equals": False}, {"up": 0}, "found", "refuted"),
        ({"field": "state", "one_of": ["late", "lost"]}, {"state": "LOST"}, "found", "held"),
        ({"field": "state", "differs_from": "active"}, {"status": "active"}, "found", "inconclusive"),
        ({"field": "length(items)", "above": 1, "below": 3}, {"items": [1, 2]}, "found", "held"),
        ({"field": "length(items)", "above": 1}, {}, "found", "inconclusive"),
        ({"field": "age", "above": 1}, {"age": "old"}, "found", "inconclusive"),
        ({"field": "items[?bad]", "empty": False}, {"items": [{"bad": False}]}, "found", "refuted"),
        ({"field": "items", "empty": True}, "<html>Sign in</html>", "found", "inconclusive"),
        ({"contains": "expired"}, "it has Expired", "partial", "held"),
        ({"contains": "expired"}, "so far so good", "partial", "inconclusive"),
        ({"field": "state", "equals": "failed"}, "", "empty", "refuted"),
    ],
)
def test_expectation_outcome_matches_tool_result(expectation, body, status, outcome):
    text = body if isinstance(body, str) else json.dumps(body)
    reply = ToolResult(ending=status, text=text, citation=Citation(source="", query=""))

    assert evaluate_expectation(reply, Expectation(**expectation), str)[0] == outcome
