"""Agents search lessons and runbooks through a `learning` process, on real NATS and MongoDB."""

import subprocess

import pytest

from lab.deployment import create_api_client, run_deployment, upload_incident
from tests.support.feedback_driver import build_cpu_incident
from tests.support.polling import wait_until

OTHER_ROLES = "api orchestrator scorer tools"
RUNBOOK = "# index\n## CPU saturation\nAdd a replica.\n"


@pytest.fixture
def processes(tmp_path):
    # With this timeout, a search that waited for the stopped role would outlast the test's polling.
    environment = {"RULEOUT_LEARNING__PATIENCE": "3600"}
    with run_deployment(tmp_path, (OTHER_ROLES, "agents", "learning"), lambda role: environment) as processes:
        yield processes


def investigate(api, directory):
    investigation = upload_incident(api, directory)

    def get_concluded_result():
        result = api.get(f"/v1/investigations/{investigation}").json()
        return result.get("status") == "concluded" and result

    return wait_until(get_concluded_result)


def list_search_failures(result):
    return [text.partition(" could not")[0] for text in result["blind_spots"] if "the learning role at" in text]


def test_feedback_given_during_learning_outage_is_recalled_after_restart(processes, tmp_path):
    learning, incident_directory = processes["learning"], build_cpu_incident("index").write(tmp_path / "incident")
    (tmp_path / "index.md").write_text(RUNBOOK)
    command = [learning.command[0], "knowledge", "add", "index.md"]
    subprocess.run(command, cwd=tmp_path, env=learning.build_environment(), check=True)

    with create_api_client(processes[OTHER_ROLES]) as api:
        before = investigate(api, incident_directory)
        assert list_search_failures(before) == []
        assert before["knowledge"][0]["text"] == "Add a replica."

        learning.kill()
        during = investigate(api, incident_directory)
        assert list_search_failures(during) == ["Past incidents", "Runbooks"]
        assert (during["suspects"], during["knowledge"]) == (before["suspects"], [])
        receipt = api.post(f"/v1/investigations/{during['id']}/feedback", json={"judgement": "right"})
        assert receipt.raise_for_status().json()["lesson"]["component"] == "index"

        learning.start()
        learning.wait_until_ready()

        def investigate_with_context():
            result = investigate(api, incident_directory)
            return not list_search_failures(result) and result

        after = wait_until(investigate_with_context)
        assert [similar["id"] for similar in after["similar"]] == [during["id"]]
        assert after["knowledge"] == before["knowledge"]
