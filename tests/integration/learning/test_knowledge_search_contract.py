"""One contract for the direct call and the gRPC adapter of the knowledge search port."""

import pytest

from ruleout.adapters.grpc.knowledge_search import RemoteKnowledgeSearch
from ruleout.errors import UnavailableError
from ruleout.model.context import IncidentContext
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident, Scope
from ruleout.model.passage import Passage
from ruleout_learning.runbooks.repository import DocumentRepository
from tests.support.feedback_driver import build_cpu_incident, open_feedback_driver
from tests.support.search_server import TOKEN, create_search_settings, run_search_server

SCOPE = Scope(incident=Incident(title="Alert", service="web"))
SIGNATURE = {"latency index": 1.0, "cpu index": 1.0}
INDEX_CPU = Cause(component="index", mechanism="cpu_saturation")


@pytest.fixture
async def driver(tmp_path):
    async with open_feedback_driver(tmp_path) as driver:
        yield driver


@pytest.fixture(params=["direct", "grpc"])
async def search(request, driver):
    stored_search, settings = driver.ruleout.get_knowledge_search(False), create_search_settings()
    if request.param == "direct":
        yield stored_search
        return
    async with run_search_server(stored_search, settings):
        yield RemoteKnowledgeSearch(settings, TOKEN)


async def add_runbook(driver, name, text):
    await DocumentRepository(driver.ruleout.records, driver.advance_clock).add(driver.directory / name, name, text)


async def find_similar_ids(search, investigation="new", scope=SCOPE):
    return [similar.id for similar in (await search.find_similar_incidents(investigation, scope, SIGNATURE)).similar]


async def test_empty_store_gives_no_context(search):
    assert await search.find_similar_incidents("new", SCOPE, SIGNATURE) == IncidentContext()
    assert await search.search_runbooks(Incident(), None) == ()


async def test_similar_incident_has_its_cause_fix_and_precedent(search, driver, monkeypatch):
    cause = {"component": "index", "mechanism": "slow_code"}
    reviewed = await driver.create_lesson(build_cpu_incident("index"), **cause, fix="Rückgängig", fix_worked=True)
    signature = (await driver.ruleout.feedback_repository.get_lesson(reviewed.id)).signature
    # A lesson's weight decays with time, so the two searches are equal only if the clock stands still.
    monkeypatch.setattr(type(driver), "now", property(lambda _, now=driver.now: now, lambda *_: None))

    context = await search.find_similar_incidents("new", SCOPE, signature)

    (similar,) = context.similar
    assert (similar.id, similar.mechanism, similar.confirmed_by) == (reviewed.id, "slow_code", "ana")
    assert [(remedy.text, remedy.worked) for remedy in similar.pattern.remedies] == [("Rückgängig", 1)]
    assert any("slow_code" in precedent.mechanisms for precedent in context.precedents)
    expected = await driver.ruleout.get_knowledge_search(False).find_similar_incidents("new", SCOPE, signature)
    assert context.model_dump_json() == expected.model_dump_json()


async def test_search_excludes_own_lesson_and_other_services(search, driver):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))

    assert await find_similar_ids(search, reviewed.id) == []
    assert await find_similar_ids(search, scope=SCOPE.model_copy(update={"services": ("cart",)})) == []
    assert await find_similar_ids(search, scope=SCOPE.model_copy(update={"services": ("web",)})) == [reviewed.id]


async def test_search_reflects_deletion_immediately(search, driver):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))
    assert await find_similar_ids(search) == [reviewed.id]

    await driver.ruleout.feedback_repository.delete_lesson(reviewed.id)

    assert await find_similar_ids(search) == []


async def test_runbooks_match_cause_or_alert_text(search, driver):
    text = "# index\nowner: search team\n## CPU saturation\nAdd a replica.\n## Stale results\nRebuild the shards.\n"
    await add_runbook(driver, "index.md", text)

    assert await search.search_runbooks(SCOPE.incident, INDEX_CPU) == (
        Passage(source="index.md", title="index / CPU saturation", text="Add a replica.", line=4, author="search team"),
    )
    passages = await search.search_runbooks(Incident(title="Stale results", service="index"), None)
    assert [passage.text for passage in passages] == ["Rebuild the shards."]


async def test_runbook_of_another_component_does_not_match(search, driver):
    await add_runbook(driver, "rates.md", "# rates\n## CPU saturation\nAdd a replica.\n")

    assert len(await search.search_runbooks(SCOPE.incident, INDEX_CPU)) == 1
    assert await search.search_runbooks(SCOPE.incident, INDEX_CPU, {"index", "rates"}) == ()


async def test_store_outage_raises_unavailable_error(search, driver, monkeypatch):
    async def raise_unavailable(*_):
        raise UnavailableError("the store is down")

    monkeypatch.setattr(driver.ruleout.records, "get", raise_unavailable)

    with pytest.raises(UnavailableError, match="the store is down"):
        await search.find_similar_incidents("new", SCOPE, SIGNATURE)
    with pytest.raises(UnavailableError, match="the store is down"):
        await search.search_runbooks(SCOPE.incident, None)
