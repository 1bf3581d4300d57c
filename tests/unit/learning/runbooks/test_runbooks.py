from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident
from ruleout.model.mechanisms import MechanismId
from ruleout_learning.runbooks.keywords import get_mechanism_keywords
from ruleout_learning.runbooks.parser import parse_sections
from ruleout_learning.runbooks.repository import DocumentRepository
from tests.support.feedback_driver import build_cpu_incident

INDEX_RUNBOOK = """\
---
owner: search on-call
---
# Index

## High CPU
### Symptoms
CPU above 80%, CPU throttling and slow queries.
### Mitigation
1. Open the dashboard.
2. Raise the CPU limit:
   ```sh
   # not a heading
   kubectl set resources deploy/index --limits cpu=4
   ```

## Disk full
Delete the old segments.
"""
OTHER_RUNBOOKS = {
    "rates.md": "# Rates\n## High CPU\nRestart the CPU-hungry importer. CPU falls at once.\n",
    "tls.md": "Certificates\n============\n\nRenew the expired certificate with `make cert`.\n",
}


@pytest.fixture
async def documents(driver):
    documents = DocumentRepository(driver.ruleout.records, driver.advance_clock)
    for name, text in {"index.md": INDEX_RUNBOOK, **OTHER_RUNBOOKS}.items():
        await documents.add(Path("/runbooks", name), name, text)
    return documents


async def search_runbooks(driver, component=None, mechanism=None, **incident):
    cause = component and Cause(component=component, mechanism=mechanism)
    return await driver.ruleout.get_knowledge_search(False).search_runbooks(
        Incident(**incident), cause, ("cart", "index", "rates")
    )


async def test_verdict_cites_runbook_step_for_component_and_mechanism(driver, documents):
    (step,) = (await driver.investigate(build_cpu_incident("index"))).knowledge
    assert (step.source, step.line, step.author) == ("index.md", 11, "search on-call")
    assert step.title == "Index / High CPU / Mitigation"
    assert "kubectl set resources" in step.text


async def test_general_runbook_is_cited_without_component_runbook(driver, documents):
    assert [passage.source for passage in await search_runbooks(driver, "cart", "bad_certificate")] == ["tls.md"]


async def test_runbook_of_other_component_is_not_cited(driver, documents):
    assert await search_runbooks(driver, "cart", "cpu_saturation", title="Alert") == ()


async def test_search_returns_nothing_without_match(driver, documents):
    assert await search_runbooks(driver, "index", "dns_failure") == ()
    assert await search_runbooks(driver, title="Checkout conversion dropped", service="index") == ()


async def test_alert_name_matches_runbook_section(driver, documents):
    assert [passage.text for passage in await search_runbooks(driver, title="IndexDiskFull", service="index")] == [
        "Delete the old segments."
    ]


async def test_only_changed_file_is_reindexed(driver, documents):
    path = Path("/runbooks/tls.md")
    assert await documents.add(path, "tls.md", OTHER_RUNBOOKS["tls.md"]) is None
    assert await search_runbooks(driver, "cart", "bad_certificate")

    assert await documents.add(path, "tls.md", "# TLS\r\nRotate it with token=abcd1234efgh5678.\r\n")

    (step,) = await search_runbooks(driver, "cart", "bad_certificate")
    assert step.text.startswith("Rotate it")
    assert "abcd1234" not in step.text


async def test_file_over_line_limit_is_rejected(documents):
    with pytest.raises(InputError, match="over 20,000 lines"):
        await documents.add(Path("/long.md"), "long.md", "- a\r" * 20_001)


def test_every_mechanism_has_search_keywords():
    assert [mechanism for mechanism in MechanismId if not get_mechanism_keywords(mechanism)] == [MechanismId.OTHER]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(["# a", "### b", "#", "- c", "  - d", "1. e", "```", "f", "", "---", "> g", "|h|", "|-|"]))
)
def test_markdown_steps_are_ordered_and_reference_source_lines(lines):
    steps = [step for section in parse_sections("\n".join(lines), "name") for step in section.steps]
    assert [step.line for step in steps] == sorted({step.line for step in steps})
    assert all(step.text and lines[step.line - 1].strip() for step in steps)


def test_unclosed_code_fence_is_preserved():
    [section] = parse_sections("- Run ```" + " " * 2300 + "make\n\n" + "- Then ```sh  make   cert ``` it", "Notes")
    assert [step.text for step in section.steps] == ["Run ``` make", "Then `make cert` it"]
