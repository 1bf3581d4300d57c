import asyncio

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from ruleout.errors import UnavailableError
from ruleout.rpc import investigations_pb2 as pb
from ruleout.rpc.investigations_pb2_grpc import InvestigationServiceStub


def open_channel(gateway):
    address = f"127.0.0.1:{gateway.ruleout.settings.api.grpc_port}"
    return grpc.aio.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])


async def test_grpc_result_matches_rest(start_gateway):
    gateway = await start_gateway(grpc=True)
    admin, investigation = [("authorization", f"Bearer {gateway.token}")], await gateway.upload_demo()
    async with open_channel(gateway) as channel:
        stub = InvestigationServiceStub(channel)
        *steps, last = [
            response async for response in stub.Watch(pb.WatchRequest(id=investigation, after=1), metadata=admin)
        ]
        page = await stub.List(pb.ListRequest(status="concluded"), metadata=admin)
    rest_result, result = await gateway.wait_for_result(investigation), last.result
    assert (steps[0].step.version, steps[0].step.event["type"]) == (2, steps[0].step.type)
    assert [hypothesis.confidence for hypothesis in result.hypotheses] == [
        hypothesis["confidence"] for hypothesis in rest_result["hypotheses"]
    ]
    assert set(rest_result) == (set(pb.Investigation.DESCRIPTOR.fields_by_name) - {"more"}) | set(result.more)
    assert [item.root_cause.component for item in page.items] == [rest_result["root_cause"]["component"]]


async def test_grpc_creates_cancels_and_rejects_like_rest(start_gateway):
    gateway = await start_gateway(grpc=True, roles=["orchestrator", "api"])
    admin = [("authorization", f"Bearer {gateway.token}")]
    viewer = [("authorization", (await gateway.create_auth_headers("viewer"))["Authorization"])]
    async with open_channel(gateway) as channel:
        stub, reflection = InvestigationServiceStub(channel), reflection_pb2_grpc.ServerReflectionStub(channel)
        created = (await stub.Create(pb.CreateRequest(title="Slow"), metadata=admin)).investigation
        assert (await stub.Cancel(pb.CancelRequest(id=created.id), metadata=admin)).investigation.status == "cancelled"
        listing = [reflection_pb2.ServerReflectionRequest(list_services="")]
        (reflected,) = [response async for response in reflection.ServerReflectionInfo(iter(listing), metadata=admin)]
        assert "ruleout.v1.InvestigationService" in [
            service.name for service in reflected.list_services_response.service
        ]
        health = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        rejected_calls = [
            stub.Get(pb.GetRequest(id=created.id)),
            stub.Watch(pb.WatchRequest(id=created.id)),
            stub.Create(pb.CreateRequest(title="Slow"), metadata=viewer),
            stub.Create(pb.CreateRequest(), metadata=admin),
            stub.Get(pb.GetRequest(id="none"), metadata=viewer),
        ]
        codes = [(await call.code()).name for call in rejected_calls]
    assert codes == ["UNAUTHENTICATED", "UNAUTHENTICATED", "PERMISSION_DENIED", "INVALID_ARGUMENT", "NOT_FOUND"]


async def test_grpc_health_watch_reports_outage_and_recovery_without_token(start_gateway, monkeypatch):
    async def raise_unavailable():
        raise UnavailableError("no store")

    async def read_status(call):
        return health_pb2.HealthCheckResponse.ServingStatus.Name((await asyncio.wait_for(call.read(), 120)).status)

    gateway = await start_gateway(grpc=True, roles=["api"])
    async with open_channel(gateway) as channel:
        stub = health_pb2_grpc.HealthStub(channel)
        assert await read_status(stub.Watch(health_pb2.HealthCheckRequest(service="other"))) == "SERVICE_UNKNOWN"
        watch = stub.Watch(health_pb2.HealthCheckRequest(service="ruleout.v1.InvestigationService"))
        assert await read_status(watch) == "SERVING"
        with monkeypatch.context() as patch:
            patch.setattr(gateway.ruleout.store, "ping", raise_unavailable)
            assert await read_status(watch) == "NOT_SERVING"
        assert await read_status(watch) == "SERVING"
        for task in gateway.ruleout.background_tasks:
            task.cancel()
        assert await read_status(watch) == "NOT_SERVING"
        assert await watch.code() == grpc.StatusCode.OK
