"""Webhooks into two replicas of the API and the orchestrator, on real NATS and MongoDB."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from lab.deployment import create_api_client, run_deployment
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.storage import open_storage
from tests.support.polling import wait_until

REPLICAS = ("api orchestrator", "orchestrator api")
NOW = datetime.now(UTC).isoformat()


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with run_deployment(tmp_path_factory.mktemp("cluster"), (*REPLICAS, "agents scorer tools learning")) as processes:
        yield processes


@pytest.fixture(scope="module")
def apis(processes):
    with create_api_client(processes[REPLICAS[0]]) as first, create_api_client(processes[REPLICAS[1]]) as second:
        yield first, second


def send_alerts(apis, *labels):
    """Send one alert per label set concurrently, alternating between the replicas."""

    def deliver_alert(number):
        alert = {"labels": {"alertname": "Errors", **labels[number]}, "startsAt": NOW}
        apis[number % 2].post("/v1/webhooks/alertmanager", json={"alerts": [alert]}).raise_for_status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(deliver_alert, range(len(labels))))


def wait_for_investigations(api, service, alert_count):
    """Return the investigations of `service` once all have finished and together hold `alert_count` alerts."""

    def get_final_results():
        rows = api.get("/v1/investigations", params={"service": service}).json()["items"]
        results = [api.get(f"/v1/investigations/{row['id']}").json() for row in rows]
        all_finished = all(result["status"] != "running" for result in results)
        return all_finished and sum(result["alerts"]["count"] for result in results) >= alert_count and results

    return wait_until(get_final_results)


async def count_verdicts(processes, investigation):
    url = processes[REPLICAS[0]].environment["RULEOUT_MONGO_URL"]
    async with open_storage(Settings(mongo_url=url)) as storage:
        return [entry.event.type for entry in await storage.store.list_entries(investigation)].count("Scored")


def test_replica_serves_verdict_for_webhook_sent_to_other_replica(apis):
    send_alerts(apis, {"service": "till"})
    (result,) = wait_for_investigations(apis[1], "till", 1)
    assert (result["status"], result["title"], result["root_cause"]) == ("concluded", "Errors", None)
    assert "No data source is configured" in " ".join(result["blind_spots"])
    assert "event: result" in apis[1].get(f"/v1/investigations/{result['id']}/events").text


def test_replicas_group_related_alerts_and_separate_unrelated_alert(apis):
    send_alerts(apis, *[{"service": "ledger", "pod": "first"}] * 50)
    send_alerts(apis, {"service": "mailer"}, *({"service": "ledger", "pod": f"pod{n}"} for n in range(40)))
    (related_result,), (unrelated_result,) = (
        wait_for_investigations(apis[0], "ledger", 41),
        wait_for_investigations(apis[0], "mailer", 1),
    )
    assert (
        related_result["alerts"]["count"],
        related_result["alerts"]["firing"],
        unrelated_result["alerts"]["count"],
    ) == (41, 41, 1)


def test_replicas_open_one_investigation_for_concurrent_duplicate_alerts(apis, processes):
    for service in (f"shop{n}" for n in range(8)):
        # The related alerts race for the same group; a second investigation would lower the alert count.
        send_alerts(apis, *({"service": service, "pod": pod} for pod in ("same", "same", "left", "right")))
        (result,) = wait_for_investigations(apis[0], service, 3)
        assert (result["status"], result["alerts"]["count"]) == ("concluded", 3)
        assert asyncio.run(count_verdicts(processes, result["id"])) == 1


def test_replicas_reanalyze_once_for_concurrent_duplicates_of_higher_severity(apis):
    send_alerts(apis, {"service": "stock", "severity": "info"})
    wait_for_investigations(apis[0], "stock", 1)
    send_alerts(apis, *[{"service": "stock", "severity": "critical"}] * 8)

    def get_reanalyzed_result():
        (result,) = wait_for_investigations(apis[1], "stock", 2)
        return not result["alerts"]["awaits_reanalysis"] and result

    revisions = wait_until(get_reanalyzed_result)["revisions"]
    assert [summary["reason"] for summary in revisions] == [None, "higher_severity"]
