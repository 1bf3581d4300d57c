from benchmarks.experts import respond_correctly
from benchmarks.scripted_model import serve_scripted_model
from tests.support.fake_http_server import LENIENT_QUERY_SETTINGS, FakeHttpServer
from tests.support.scripted_experts import build_model_settings
from tests.unit.agents.playbooks.test_playbooks import PLAYBOOK, SOURCES, api


async def test_questions_endpoint_allows_responder_and_rejects_viewer(gateway):
    result = await gateway.wait_for_result(await gateway.upload_demo())
    path, question = f"/v1/investigations/{result['id']}/questions", {"question": "What is wrong with rates?"}

    response = await gateway.http.post(path, json=question, headers=await gateway.create_auth_headers("responder"))
    rejections = [
        await gateway.http.post(path, json=question, headers=await gateway.create_auth_headers("viewer")),
        await gateway.http.post(path, json=question, headers=await gateway.create_auth_headers("responder", "another")),
        await gateway.http.post(path, json={"question": " "}),
    ]

    assert "rates" in response.json()["answer"]
    assert response.json()["evidence"][0] in result["evidence"]
    assert [rejection.status_code for rejection in rejections] == [403, 404, 400]


async def test_server_revises_verdict_with_expert_results_and_cost(start_gateway, tmp_path):
    with serve_scripted_model(respond_correctly) as model:
        settings = build_model_settings(tmp_path, model.url)
        gateway = await start_gateway(models=settings.models, experts=settings.experts, deadlines=settings.deadlines)
        result = await gateway.wait_for_result(await gateway.upload_demo())

    assert (result["revision"], result["root_cause"]["component"]) == (2, "rates")
    assert result["consultation"]["answers"][0]["passed"]
    assert result["cost"]["calls"] == len(model.requests)


async def test_api_runs_playbook_for_matching_ticket(start_gateway):
    freight = await FakeHttpServer(api.RECORDS).start()
    source = SOURCES["freight"] | freight.build_source_config()
    try:
        gateway = await start_gateway(sources={"freight": source}, playbooks=[PLAYBOOK], looking=LENIENT_QUERY_SETTINGS)
        created = await gateway.http.post("/v1/investigations", json={"description": "Load 4473 is stuck"})
        result = await gateway.wait_for_result(created.json()["id"])
    finally:
        await freight.stop()

    assert result["root_cause"]["component"] == "carrier-portal"
