"""Connect the `orchestrator` role to its adapters."""

import logging
from functools import partial

from ruleout.config.settings import RetentionSettings
from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime
from ruleout_orchestrator.grouping.service import AlertGrouper
from ruleout_orchestrator.runtime.deadlines import DeadlineMonitor
from ruleout_orchestrator.runtime.outbox_relay import OutboxRelay
from ruleout_orchestrator.runtime.reconciler import TaskReconciler
from ruleout_orchestrator.runtime.retention import run_purge_loop
from ruleout_orchestrator.runtime.service import Orchestrator

log = logging.getLogger("ruleout")


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    settings, clock = container.settings, container.clock
    deadlines = DeadlineMonitor(container.heartbeats, settings.deadlines)
    relay = OutboxRelay(container.store, container.bus, clock, deadlines, claim_orphans=config.is_server)
    orchestrator = Orchestrator(container.store, relay, clock, settings.deadlines)
    reconciler = TaskReconciler(container.store, container.bus, orchestrator, deadlines)
    role = RoleRuntime(orchestrator.get_subscriptions(), background_tasks=[relay.run, reconciler.run])
    if config.is_server:
        if filters := settings.rollout.model_dump(exclude={"shadow"}, exclude_defaults=True):
            log.info("Only some alerts open an investigation: %s", filters)
        grouper = AlertGrouper(
            container.records,
            container.store,
            clock,
            settings.grouping,
            settings.steering,
            settings.rollout,
            topology=settings.topology,
            retention_days=settings.retention.investigation_days,
        )
        role.subscriptions += grouper.get_subscriptions()
        role.background_tasks.append(partial(grouper.run, container.bus))
        role.drain = relay.drain
    # A command removes only caches, since a server with other retention settings may share its store.
    retention = (
        settings.retention if config.is_server else RetentionSettings(cache_hours=settings.retention.cache_hours)
    )
    role.background_tasks.append(
        partial(run_purge_loop, container.store, container.records, container.blobs, retention, clock)
    )
    return role
