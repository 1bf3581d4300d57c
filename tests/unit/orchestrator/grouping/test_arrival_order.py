"""Seeded property test: every order of one set of alerts gives the same incidents."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ruleout.adapters.sqlite.connection import SqliteDatabase
from ruleout.adapters.sqlite.document_store import SqliteDocumentStore
from ruleout.adapters.sqlite.event_store import SqliteEventStore
from ruleout.config.gateway import GroupingSettings
from ruleout.messages import AlertReceived, Finished, OpenInvestigation
from ruleout.model.alert import Alert
from ruleout.model.alert_group import GROUPS_COLLECTION, AlertGroup
from ruleout.model.verdict import Result, RootCause
from ruleout_gateway.application.incident_alerts import summarize_alerts
from ruleout_orchestrator.grouping.service import AlertGrouper

START = datetime(2026, 5, 6, 12, tzinfo=UTC)
NOW = START + timedelta(hours=6)
SERVICES = [f"service{n}" for n in range(8)]
ORDER_COUNT = 3


def generate_scenario(rng):
    """Return a call graph, a root cause for some of the services, and alerts, of which some flap or resolve."""
    topology = {caller: rng.sample(SERVICES, rng.randrange(3)) for caller in SERVICES}
    causes = {
        service: RootCause(component=rng.choice(SERVICES), mechanism="code_error", confidence=rng.random(), detail="")
        for service in rng.sample(SERVICES, rng.randrange(6))
    }
    alerts, spread_seconds = [], rng.choice([600, 3600, 3 * 3600])
    for number in range(20):
        fields = {"identity": str(number), "service": rng.choice([*SERVICES, None]), "name": rng.choice("ABC")}
        started_at = START + timedelta(seconds=rng.randrange(spread_seconds))
        for _ in range(rng.choice([1, 1, 2, 3])):
            firing = Alert(**fields, episode=str(started_at), started_at=started_at)
            ended_at = started_at + timedelta(seconds=rng.randrange(1, 900))
            alerts += [firing] * rng.choice([1, 2])
            alerts.append(firing.model_copy(update={"state": "resolved", "ended_at": ended_at}))
            started_at = ended_at + timedelta(seconds=rng.randrange(1, 600))
        if rng.random() < 0.4:
            alerts.pop()
    return topology, causes, [Alert.model_validate(dict(alert)) for alert in alerts]


async def compute_incidents(topology, causes, alerts, rng):
    """Deliver `alerts` to either of two replicas, with verdicts at random points, and return the incidents."""
    database = SqliteDatabase(Path(":memory:"))
    records = SqliteDocumentStore(database)
    replicas = [
        AlertGrouper(records, SqliteEventStore(database), lambda: NOW, GroupingSettings(), topology=topology)
        for _ in range(2)
    ]
    pending_verdicts = {}
    for alert in alerts:
        for reply in await rng.choice(replicas).handle_message(AlertReceived(alerts=[alert])):
            if isinstance(reply, OpenInvestigation):
                fields = {"id": reply.investigation, "title": "", "status": "concluded", "created_at": NOW}
                result = Result(**fields, root_cause=causes.get(reply.scope.incident.service))
                pending_verdicts[result.id] = Finished(investigation=result.id, result=result)
        if pending_verdicts and rng.random() < 0.3:
            await rng.choice(replicas).handle_message(pending_verdicts.pop(rng.choice(list(pending_verdicts))))
    for verdict in pending_verdicts.values():
        await rng.choice(replicas).handle_message(verdict)
    await rng.choice(replicas).list_pending_messages()
    groups_by_primary = defaultdict(list)
    for record in await records.find(GROUPS_COLLECTION, 1000):
        group = AlertGroup.model_validate_json(record.body)
        groups_by_primary[group.primary_id].append(group)
    database.close()
    summaries = (summarize_alerts(groups, primary_id) for primary_id, groups in groups_by_primary.items())
    return sorted(
        (sorted((member.identity, member.state, member.started_at) for member in summary.members), summary.flaps)
        for summary in summaries
    )


@pytest.mark.parametrize("seed", range(12))
async def test_any_order_of_alerts_gives_same_incidents(seed):
    rng = random.Random(seed)
    topology, causes, alerts = generate_scenario(rng)
    alerts.sort(key=lambda alert: alert.ended_at or alert.started_at)
    expected = await compute_incidents(topology, causes, alerts, rng)
    assert {member[0] for members, _ in expected for member in members} == {alert.identity for alert in alerts}
    for _ in range(ORDER_COUNT):
        rng.shuffle(alerts)
        assert await compute_incidents(topology, causes, alerts, rng) == expected
