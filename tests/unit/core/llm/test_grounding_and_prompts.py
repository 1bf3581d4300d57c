import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.llm import grounding
from ruleout.llm.digest import build_digest
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import InvalidResponseError, build_strict_schema, parse_response
from ruleout.llm.tokens import estimate_tokens
from ruleout.model.context import SimilarIncident
from ruleout.model.evidence import Evidence
from ruleout_agents.experts.schemas import Probe, Proposal
from ruleout_scorer.voting.synthesis import Synthesis

PROPERTY_SETTINGS = settings(derandomize=True, max_examples=100, deadline=None, database=None)
EVIDENCE = {
    "E1": Evidence(id="E1", summary="cart: p95_ms rose from 12.4 to 1,840", source="", query="", quote="Pool  is full"),
    "E2": Evidence(id="E2", summary="web: 55 errors", source="", query=""),
}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("cart's p95_ms went from 12 to 1840 ms [E1], so it's cpu_saturation.", None),
        ('It logs "pool is full".', None),
        ("It logs 'pool is empty'.", "a quote"),
        ("It logs \u201cdisk full\u201d.", "a quote"),
        ("It rose to 1,850.", "a number"),
        ("web had 55 errors.", "a number"),
        ("web had 55 errors (E2).", None),
        ("Pod cart-zz9 died.", "a name"),
        ("See E7.", "no such evidence"),
    ],
)
def test_grounding_rejects_text_not_supported_by_cited_evidence(text, kind):
    violations = grounding.find_grounding_errors(text, grounding.collect_cited_ids(text, ["E1"]), EVIDENCE, ())

    assert [violation[: len(kind or "")] for violation in violations] == ([kind] if kind else [])


@pytest.mark.parametrize("response_schema", [Probe, Proposal, Synthesis])
def test_response_schema_uses_only_strict_json_schema_subset(response_schema):
    def iter_object_schemas(node):
        if isinstance(node, dict):
            yield from [node] if node.get("type") == "object" else ()
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from iter_object_schemas(child)

    schema = build_strict_schema(response_schema)

    assert schema["type"] == "object"
    assert all(
        node["required"] == list(node["properties"]) and not node["additionalProperties"]
        for node in iter_object_schemas(schema)
    )
    assert not any(keyword in json.dumps(schema) for keyword in ("$ref", "default", "allOf"))


@PROPERTY_SETTINGS
@given(
    st.dictionaries(
        st.sampled_from(list(Proposal.model_fields)), st.none() | st.floats() | st.text() | st.lists(st.text())
    )
)
def test_reply_parser_returns_model_or_raises_for_any_fields(fields):
    with suppress(InvalidResponseError):
        proposal = parse_response(json.dumps(fields), Proposal)
        assert Proposal.model_validate_json(proposal.model_dump_json()) == proposal


@PROPERTY_SETTINGS
@given(st.lists(st.text() | st.sampled_from(["</data>", "< / DATA >", "\n", "<|im_end|>"])), st.integers(300, 900))
def test_prompt_data_stays_within_tags_and_token_budget(fragments, token_budget):
    system, user = Prompt("judge", [sanitize_line("".join(fragments))] * 30).render_messages(token_budget)

    assert user["content"].lower().replace(" ", "").count("</data>") == 1
    assert estimate_tokens(system["content"] + user["content"]) <= token_budget


def test_digest_retains_top_evidence_and_similar_incidents_when_truncated(slow_incident):
    filler_evidence = tuple(
        Evidence(id=f"E{number}", summary="x" * 900, source="", query="") for number in range(100, 900)
    )
    similar_incident = SimilarIncident(
        id="a", service="web", title="Slow again", component="rates", mechanism="bad_release", reason="A debug build."
    )
    verdict = slow_incident.baseline.model_copy(
        update={"evidence": (*filler_evidence, *slow_incident.baseline.evidence), "similar": (similar_incident,)}
    )

    text = "\n".join(build_digest(verdict.incident, verdict))

    assert estimate_tokens(text) < 3000
    assert f"\n{verdict.top_hypothesis.evidence_for[0]} rates" in text
    assert "Slow again was bad_release on rates. A debug build." in text


def test_digest_prefixes_component_to_evidence_that_omits_it(slow_incident):
    evidence_id = slow_incident.baseline.top_hypothesis.evidence_for[0]
    changes = {"summary": "the probe uses another port"}
    evidence = tuple(
        item.model_copy(update=changes) if item.id == evidence_id else item for item in slow_incident.baseline.evidence
    )

    lines = build_digest(
        slow_incident.baseline.incident, slow_incident.baseline.model_copy(update={"evidence": evidence})
    )

    assert f"{evidence_id} rates: the probe uses another port" in lines
