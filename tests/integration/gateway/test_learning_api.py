import asyncio

import grpc
import pytest

from ruleout.errors import UnavailableError
from ruleout.rpc import learning_pb2 as pb
from ruleout.rpc.learning_pb2_grpc import LearningServiceStub
from ruleout_cli.bootstrap.roles import ROLE_NAMES
from ruleout_learning.similarity.features import FEATURE_VERSION
from tests.support.feedback_driver import LENIENT_LEARNING_SETTINGS

CORRECT_FEEDBACK = {"judgement": "right", "fix": "Move it off the node", "fix_worked": True}


async def investigate_demo(gateway, **fields):
    return await gateway.wait_for_result(await gateway.upload_demo(**fields))


async def create_lesson(gateway, **fields):
    investigation = (await investigate_demo(gateway, **fields))["id"]
    (await gateway.http.post(f"/v1/investigations/{investigation}/feedback", json=CORRECT_FEEDBACK)).raise_for_status()
    return investigation


async def test_lessons_api_creates_corrects_and_deletes_lesson(start_gateway):
    gateway = await start_gateway(qdrant_url=":memory:", learning=LENIENT_LEARNING_SETTINGS)
    index = gateway.ruleout.get_knowledge_search(True)._qdrant

    async def wait_until_indexed(expected):
        async with asyncio.timeout(120):
            while await index.get_versions(f"lessons-signals-{FEATURE_VERSION}") != expected:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    first = await create_lesson(gateway)
    await wait_until_indexed({first: 1})
    assert (await investigate_demo(gateway))["similar"][0]["pattern"]["remedies"][0]["text"] == CORRECT_FEEDBACK["fix"]
    assert (await gateway.get_json("/v1/stats"))["overall"]["right"] == 1

    await gateway.http.patch(f"/v1/lessons/{first}", json={"component": "rates", "mechanism": "packet_loss"})
    assert [pattern["mechanism"] for pattern in (await gateway.get_json("/v1/patterns"))["items"]] == ["packet_loss"]
    assert len((await gateway.get_json(f"/v1/investigations/{first}/feedback"))["items"]) == 2

    assert (await gateway.http.delete(f"/v1/lessons/{first}")).status_code == 204
    await wait_until_indexed({})
    assert (await gateway.get_json("/v1/lessons"))["items"] == []
    assert (await gateway.get_json("/v1/audit"))["items"][0]["action"] == "lesson.delete"


async def test_lessons_api_hides_other_services_from_scoped_token(start_gateway):
    gateway = await start_gateway(learning=LENIENT_LEARNING_SETTINGS)
    other_id, scoped_id = await create_lesson(gateway, service="web"), await create_lesson(gateway, service="cart")
    await gateway.http.patch(f"/v1/lessons/{other_id}", json={"component": "rates", "mechanism": "packet_loss"})
    later = await investigate_demo(gateway, service="cart")
    assert {similar["id"] for similar in later["similar"]} == {other_id, scoped_id}
    scoped_options = {"headers": await gateway.create_auth_headers("responder", "cart")}

    base_path = f"/v1/investigations/{later['id']}"
    for path in (base_path, f"{base_path}/events", "/v1/lessons", "/v1/patterns"):
        text = (await gateway.http.get(path, **scoped_options)).raise_for_status().text
        assert scoped_id in text, path
        assert other_id not in text, path
    assert (await gateway.get_json("/v1/stats", **scoped_options))["reviewed"] == 1
    assert (await gateway.http.get(f"/v1/lessons/{other_id}", **scoped_options)).status_code == 404
    assert (
        await gateway.http.post(f"/v1/investigations/{other_id}/feedback", json=CORRECT_FEEDBACK, **scoped_options)
    ).status_code == 404

    retried = (await gateway.http.post(f"{base_path}/retry", **scoped_options)).json()["id"]
    assert [similar["id"] for similar in (await gateway.wait_for_result(retried))["similar"]] == [scoped_id]


async def test_feedback_api_enforces_roles_and_rejects_stale_revision(gateway):
    first = await create_lesson(gateway)
    path, (viewer, responder) = f"/v1/investigations/{first}/feedback", ("viewer", "responder")

    assert (
        await gateway.http.post(path, json=CORRECT_FEEDBACK, headers=await gateway.create_auth_headers(viewer))
    ).status_code == 403
    assert (
        await gateway.http.delete(f"/v1/lessons/{first}", headers=await gateway.create_auth_headers(responder))
    ).status_code == 403
    assert (await gateway.http.post(path, json={"judgement": "wrong", "revision": 7})).status_code == 409
    assert (await gateway.http.post(path, json={})).status_code == 400
    assert (await gateway.get_json(f"/v1/lessons/{first}"))["component"] == "rates"


async def test_feedback_is_stored_and_used_when_learning_and_bus_are_down(start_gateway, monkeypatch):
    gateway = await start_gateway(
        roles=[role for role in ROLE_NAMES if role != "learning"], learning=LENIENT_LEARNING_SETTINGS
    )
    first = (await investigate_demo(gateway))["id"]

    async def raise_unavailable(*_, **__):
        raise UnavailableError("the bus is down")

    with monkeypatch.context() as patch:
        patch.setattr(gateway.ruleout.bus, "publish", raise_unavailable)
        assert (
            await gateway.http.post(f"/v1/investigations/{first}/feedback", json=CORRECT_FEEDBACK)
        ).status_code == 200

    assert [similar["id"] for similar in (await investigate_demo(gateway))["similar"]] == [first]


async def test_grpc_creates_corrects_and_deletes_lesson(start_gateway):
    gateway = await start_gateway(grpc=True)
    first, call_options = (
        (await investigate_demo(gateway))["id"],
        {"metadata": [("authorization", f"Bearer {gateway.token}")]},
    )
    async with grpc.aio.insecure_channel(f"127.0.0.1:{gateway.ruleout.settings.api.grpc_port}") as channel:
        stub, call_options = LearningServiceStub(channel), call_options | {"wait_for_ready": True, "timeout": 120}
        feedback = pb.Feedback(judgement="right", fix="Restart", fix_worked=False, ratings={"speed": 4})

        receipt = await stub.GiveFeedback(pb.GiveFeedbackRequest(id=first, feedback=feedback), **call_options)
        assert (receipt.lesson.component, receipt.lesson.fixes[0].HasField("worked")) == ("rates", True)
        await stub.CorrectLesson(
            pb.CorrectLessonRequest(id=first, feedback=pb.Feedback(component="cart")), **call_options
        )
        (pattern,) = (await stub.ListPatterns(pb.ListPatternsRequest(), **call_options)).items
        assert (pattern.component, pattern.remedies[0].failed) == ("cart", 1)
        assert (await stub.GetTrackRecord(pb.GetTrackRecordRequest(), **call_options)).ratings == {"speed": 4}

        with pytest.raises(grpc.aio.AioRpcError) as error_info:
            await stub.GiveFeedback(pb.GiveFeedbackRequest(id=first), **call_options)
        assert error_info.value.code() is grpc.StatusCode.INVALID_ARGUMENT
        await stub.DeleteLesson(pb.DeleteLessonRequest(id=first), **call_options)
        assert not (await stub.ListLessons(pb.ListLessonsRequest(), **call_options)).items
