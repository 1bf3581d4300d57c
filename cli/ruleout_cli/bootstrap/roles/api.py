"""Connect the `api` role to its adapters."""

import logging
from functools import partial

from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime
from ruleout_gateway.notifications.http_notifier import HttpNotifier
from ruleout_gateway.server.runner import serve_api

log = logging.getLogger("ruleout")


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    assert config.port is not None
    if container.settings.rollout.shadow:
        log.info("Shadow mode: nothing is posted to Slack, PagerDuty or webhooks")
    notifier = HttpNotifier(container.store, container.records, container.clock, container.settings)
    role = RoleRuntime(
        [*container.event_watcher.get_subscriptions(), *notifier.get_subscriptions()],
        servers=[partial(serve_api, container.dependencies, container.application, container.settings, config.port)],
        background_tasks=[notifier.run],
    )
    if container.settings.slack:
        from ruleout_gateway.notifications.channels.slack.notifier import SlackNotifier

        slack_notifier = SlackNotifier(container.store, container.records, container.clock, container.settings)
        role.subscriptions += slack_notifier.get_subscriptions()
        role.background_tasks.append(slack_notifier.delivery_loop.run)
    return role
