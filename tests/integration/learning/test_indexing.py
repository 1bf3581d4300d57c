"""The vector index stays synchronized with the store through changes and failures of either."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ruleout.adapters.memory.vector_index import InMemoryVectorIndex
from ruleout.adapters.qdrant.vector_index import QdrantVectorIndex
from ruleout.config.learning import LearningSettings, QdrantSettings
from ruleout.model.incident import Incident, Scope
from ruleout_learning.knowledge_search import StoredKnowledgeSearch
from ruleout_learning.runbooks.repository import DocumentRepository
from ruleout_learning.similarity.features import FEATURE_VERSION
from tests.support.fake_http_server import FakeHttpServer, make_error_route
from tests.support.feedback_driver import LENIENT_LEARNING_SETTINGS, build_cpu_incident, open_feedback_driver

SIGNALS_COLLECTION = f"lessons-signals-{FEATURE_VERSION}"
CPU_ON_INDEX = {"cpu index": 1.0, "latency index": 1.0}


@pytest.fixture
async def driver(tmp_path):
    async with open_feedback_driver(tmp_path) as driver:
        yield driver


@pytest.fixture
async def embeddings_server():
    """A fake embeddings API with two topics, in which "till" and "payment" are synonyms."""

    def embed_texts(request):
        topics = ([any(word in text for word in ("till", "payment")), 0.1] for text in request.body["input"])
        return {"data": [{"index": number, "embedding": topic} for number, topic in enumerate(topics)][::-1]}

    server = await FakeHttpServer({"/v1/embeddings": embed_texts}).start()
    yield server
    await server.stop()


def create_search(driver, index=None, **embeddings):
    settings = LearningSettings(**LENIENT_LEARNING_SETTINGS, embeddings=embeddings or None)
    return StoredKnowledgeSearch(
        driver.ruleout.records,
        driver.advance_clock,
        settings,
        driver.directory / "models",
        InMemoryVectorIndex(),
        index,
    )


async def find_similar(search, signature=CPU_ON_INDEX, services=(), **incident):
    return await search.find_similar_incidents(
        "new", Scope(incident=Incident(**incident), services=services), signature
    )


async def test_index_applies_corrections_and_deletions(driver, index):
    corrected, deleted = [await driver.create_lesson(build_cpu_incident(component)) for component in ("index", "rates")]
    search = create_search(driver, index)
    assert await search.sync_index() == 2

    await driver.submit_feedback(corrected, component="search")
    await driver.ruleout.feedback_repository.delete_lesson(deleted.id)
    await search.sync_index()

    assert await index.get_versions(SIGNALS_COLLECTION) == {corrected.id: 2}
    assert [similar.component for similar in (await find_similar(search)).similar] == ["search"]


async def test_index_verification_removes_lessons_deleted_during_downtime(driver, index):
    deleted = await driver.create_lesson(build_cpu_incident("index"))
    await create_search(driver, index).sync_index()
    await driver.ruleout.feedback_repository.delete_lesson(deleted.id)

    await create_search(driver, index).sync_index(verify=True)

    assert await index.get_versions(SIGNALS_COLLECTION) == {}


async def test_search_falls_back_and_rebuilds_after_index_data_loss(driver, index):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))
    search = create_search(driver, index)
    await search.sync_index()
    await index.delete_collections_except([])

    assert [similar.id for similar in (await find_similar(search)).similar] == [reviewed.id]
    await search.sync_index()
    assert list(await index.get_versions(SIGNALS_COLLECTION)) == [reviewed.id]


async def test_search_falls_back_to_memory_when_qdrant_is_down(driver, closed_port):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))
    search = create_search(driver, QdrantVectorIndex(f"http://127.0.0.1:{closed_port}", QdrantSettings()))
    assert [similar.id for similar in (await find_similar(search)).similar] == [reviewed.id]
    await search.close()


async def test_search_filters_by_requested_services(driver, index):
    await driver.create_lesson(build_cpu_incident("index"), component="search")
    in_scope = await driver.create_lesson(build_cpu_incident("index", service="search"))

    matches = await find_similar(create_search(driver, index), services=("search",))

    assert [similar.id for similar in matches.similar] == [in_scope.id]
    assert not any(precedent.mechanisms for precedent in matches.precedents if precedent.component == "search")


async def test_embeddings_match_synonyms_and_reindex_on_model_change(driver, index, embeddings_server):
    reviewed = await driver.investigate(build_cpu_incident("index"), title="payments fail")
    await driver.submit_feedback(reviewed, judgement="right")
    assert (await find_similar(create_search(driver), {}, title="tills are down")).similar == ()

    first = create_search(driver, index, model="one", url=f"{embeddings_server.url}/v1", api_key="its-key")
    matches = await find_similar(first, {}, title="tills are down")
    assert [similar.id for similar in matches.similar] == [reviewed.id]
    assert not any(precedent.mechanisms for precedent in matches.precedents)
    assert embeddings_server.requests[0].headers["Authorization"] == "Bearer its-key"

    old_collection, request_count = (
        f"lessons-text-{first._search_context.embeddings.model_digest}",
        len(embeddings_server.requests),
    )
    await create_search(driver, model="one", url=f"{embeddings_server.url}/v1").sync_index()
    assert len(embeddings_server.requests) == request_count
    assert await index.get_versions(old_collection)

    await create_search(driver, index, model="two", url=f"{embeddings_server.url}/v1").sync_index(verify=True)
    assert [request.body["model"] for request in embeddings_server.requests[request_count:]] == ["two"]
    assert await index.get_versions(old_collection) == {}


async def test_embeddings_match_runbook_without_shared_tokens(driver, embeddings_server):
    repository = DocumentRepository(driver.ruleout.records, driver.advance_clock)
    await repository.add(Path("/a.md"), "a.md", "# Cards\nSwitch the payment provider.\n# Mail\nEmpty the spool.\n")
    matches = await create_search(driver, model="one", url=f"{embeddings_server.url}/v1").search_runbooks(
        Incident(title="tills are down"), None
    )
    assert [section.title for section in matches] == ["Cards"]


async def test_search_returns_matches_and_warning_when_embeddings_fail(driver, embeddings_server):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))
    embeddings_server.routes["/v1/embeddings"] = make_error_route(500)

    matches = await find_similar(create_search(driver, model="one", url=f"{embeddings_server.url}/v1"), title="Alert")

    assert [similar.id for similar in matches.similar] == [reviewed.id]
    assert matches.problems == ("Searched without text vectors: the embeddings endpoint answered HTTP 500",)


@pytest.mark.skipif(not os.environ.get("RULEOUT_TEST_TEXT_MODEL"), reason="downloads a model")
async def test_local_embedding_model_matches_semantically(driver):
    repository = DocumentRepository(driver.ruleout.records, driver.clock)
    text = "# Storage is exhausted\nFree up room on the drive.\n# Login trouble\nReset the user's password.\n"
    await repository.add(Path("/a.md"), "a.md", text)
    search = create_search(driver, model=os.environ["RULEOUT_TEST_TEXT_MODEL"])
    assert [section.title for section in await search.search_runbooks(Incident(title="disk full"), None)] == [
        "Storage is exhausted"
    ]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


async def test_command_finds_similar_incident_without_importing_qdrant(driver, closed_port):
    reviewed = await driver.create_lesson(build_cpu_incident("index"))
    environment = {
        "RULEOUT_DATA": str(driver.directory / "data"),
        "RULEOUT_QDRANT_URL": f"http://127.0.0.1:{closed_port}",
    }
    environment["RULEOUT_LEARNING__PATIENCE"] = "600"
    command = [sys.executable, "-X", "importtime", "-c", "from ruleout_cli.main import main; main()", "investigate"]

    process = subprocess.run(  # noqa: ASYNC221
        [*command, "case0", "--format", "json"], cwd=driver.directory, env=environment, capture_output=True, text=True
    )

    assert reviewed.id in process.stdout
    assert "ruleout_learning.similarity.search" in process.stderr
    assert "qdrant_client" not in process.stderr
    assert "fastembed" not in process.stderr
