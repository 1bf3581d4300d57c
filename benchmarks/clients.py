"""Clients that call each feature through each interface. Every call blocks until the response is complete."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import grpc
import httpx2

from benchmarks.live_incident import LiveIncident
from lab.deployment import TOKEN, upload_incident
from ruleout.rpc import investigations_pb2 as wire
from ruleout.rpc import learning_pb2 as learning_wire
from ruleout.rpc.investigations_pb2_grpc import InvestigationServiceStub
from ruleout.rpc.learning_pb2_grpc import LearningServiceStub

FILES, LIVE, READ, LIST, REPORT = "investigate files", "investigate live", "read", "list", "report"
ASK, STEER, FEEDBACK, LESSONS, STATS, EXPORT = "ask", "steer", "give feedback", "lessons", "track record", "export"
QUESTION = "Why was it not traffic?"
MECHANISM = "lock_contention"

Features = dict[str, Callable[[str], object]]
"""Calls by feature name. Each takes the id of a finished investigation of the incident."""


@dataclass(frozen=True)
class Clients:
    api: httpx2.Client
    channel: grpc.Channel
    incident: LiveIncident

    @property
    def suggestion(self) -> dict[str, Any]:
        return {"act": "suggest", "component": self.incident.service, "mechanism": MECHANISM}

    def get_response(self, path: str) -> httpx2.Response:
        return self.api.get(path).raise_for_status()

    def post_json(self, path: str, body: object) -> Any:
        return self.api.post(path, json=body).raise_for_status().json()

    def wait_until_finished(self, investigation_id: str) -> str:
        self.get_response(f"/v1/investigations/{investigation_id}/events")
        return investigation_id

    def build_rest_features(self) -> Features:
        base_path = "/v1/investigations"
        return {
            FILES: lambda _: self.wait_until_finished(upload_incident(self.api, self.incident.directory)),
            LIVE: lambda _: self.wait_until_finished(self.post_json(base_path, self.incident.request_fields)["id"]),
            READ: lambda investigation_id: self.get_response(f"{base_path}/{investigation_id}"),
            LIST: lambda _: self.get_response(base_path),
            REPORT: lambda investigation_id: self.get_response(f"{base_path}/{investigation_id}/report"),
            ASK: lambda investigation_id: self.post_json(
                f"{base_path}/{investigation_id}/questions", {"question": QUESTION}
            ),
            STEER: lambda investigation_id: self.wait_until_finished(
                self.post_json(f"{base_path}/{investigation_id}/acts", self.suggestion)["id"]
            ),
            FEEDBACK: lambda investigation_id: self.post_json(
                f"{base_path}/{investigation_id}/feedback", {"judgement": "right"}
            ),
            LESSONS: lambda _: self.get_response("/v1/lessons"),
            STATS: lambda _: self.get_response("/v1/stats"),
        }

    def build_grpc_client_features(self) -> Features:
        stub, learning_stub = InvestigationServiceStub(self.channel), LearningServiceStub(self.channel)
        call_options: dict[str, Any] = {"metadata": (("authorization", f"Bearer {TOKEN}"),)}
        request = wire.CreateRequest(service=self.incident.service)
        request.started_at.FromDatetime(datetime.fromisoformat(self.incident.started_at))
        feedback = learning_wire.Feedback(judgement="right")

        def watch_until_finished(response: wire.CreateResponse | wire.SteerResponse) -> object:
            return list(stub.Watch(wire.WatchRequest(id=response.investigation.id), **call_options))

        return {
            LIVE: lambda _: watch_until_finished(stub.Create(request, **call_options)),
            READ: lambda investigation_id: stub.Get(wire.GetRequest(id=investigation_id), **call_options),
            LIST: lambda _: stub.List(wire.ListRequest(), **call_options),
            STEER: lambda investigation_id: watch_until_finished(
                stub.Steer(wire.SteerRequest(id=investigation_id, act=wire.Act(**self.suggestion)), **call_options)
            ),
            FEEDBACK: lambda investigation_id: learning_stub.GiveFeedback(
                learning_wire.GiveFeedbackRequest(id=investigation_id, feedback=feedback), **call_options
            ),
            LESSONS: lambda _: learning_stub.ListLessons(learning_wire.ListLessonsRequest(), **call_options),
            STATS: lambda _: learning_stub.GetTrackRecord(learning_wire.GetTrackRecordRequest(), **call_options),
        }

    def build_mcp_features(self) -> Features:
        def call_tool(tool: str, **arguments: object) -> None:
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
            response = self.api.post("/mcp", json=body, headers={"Accept": "application/json, text/event-stream"})
            if (result := response.raise_for_status().json()["result"]).get("isError"):
                raise RuntimeError(result)

        return {
            LIVE: lambda _: call_tool("investigate", **self.incident.request_fields, wait_seconds=300),
            READ: lambda investigation_id: call_tool("get_investigation", id=investigation_id),
            LIST: lambda _: call_tool("list_investigations"),
            STEER: lambda investigation_id: call_tool(
                "steer", id=investigation_id, act=self.suggestion, wait_seconds=300
            ),
            FEEDBACK: lambda investigation_id: call_tool(
                "give_feedback", id=investigation_id, feedback={"judgement": "right"}
            ),
        }

    def build_web_features(self) -> Features:
        def submit_form(path: str, form: Mapping[str, str]) -> httpx2.Response:
            return self.api.post(path, data=form, follow_redirects=True).raise_for_status()

        def follow_progress(page: httpx2.Response) -> object:
            return self.get_response(f"{page.url.path}/live")

        base_path = "/investigations"
        return {
            LIVE: lambda _: follow_progress(submit_form(base_path, self.incident.request_fields)),
            READ: lambda investigation_id: self.get_response(f"{base_path}/{investigation_id}"),
            LIST: lambda _: self.get_response(base_path),
            REPORT: lambda investigation_id: self.get_response(f"{base_path}/{investigation_id}/download/html"),
            ASK: lambda investigation_id: submit_form(
                f"{base_path}/{investigation_id}/questions", {"question": QUESTION}
            ),
            STEER: lambda investigation_id: follow_progress(
                submit_form(f"{base_path}/{investigation_id}/acts", self.suggestion)
            ),
            FEEDBACK: lambda investigation_id: submit_form(
                f"{base_path}/{investigation_id}/feedback", {"judgement": "right"}
            ),
            LESSONS: lambda _: self.get_response("/lessons"),
            STATS: lambda _: self.get_response("/track-record"),
        }

    def build_cli_features(self, variables: Mapping[str, str]) -> Features:
        """Return the CLI features.

        With `RULEOUT_URL` in `variables` the CLI calls the server; otherwise it runs locally.
        """

        def run_command(*arguments: object) -> None:
            command = list(map(str, (Path(sys.executable).with_name("ruleout"), *arguments)))
            process = subprocess.run(command, env=os.environ | dict(variables), capture_output=True, text=True)
            if process.returncode:
                raise RuntimeError(f"{' '.join(command)}: {process.stderr}")

        def export_investigation(investigation_id: str) -> None:
            with TemporaryDirectory() as output_directory:
                run_command("export", investigation_id, output_directory)

        features: Features = {
            FILES: lambda _: run_command("investigate", self.incident.directory),
            LIVE: lambda _: run_command(
                "investigate", "--service", self.incident.service, "--at", self.incident.started_at
            ),
            READ: lambda investigation_id: run_command("show", investigation_id),
            LIST: lambda _: run_command("list"),
            REPORT: lambda investigation_id: run_command("report", investigation_id),
            ASK: lambda investigation_id: run_command("ask", investigation_id, QUESTION),
            STEER: lambda investigation_id: run_command(
                "steer", investigation_id, "suggest", self.incident.service, MECHANISM
            ),
            FEEDBACK: lambda investigation_id: run_command("feedback", investigation_id, "--right"),
            LESSONS: lambda _: run_command("lessons", "list"),
            STATS: lambda _: run_command("stats"),
        }
        return features if "RULEOUT_URL" in variables else features | {EXPORT: export_investigation}
