"""Connect the `scorer` role to its adapters."""

from functools import partial

from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.roles import RoleRuntime
from ruleout_scorer.ranking.weight_versions import WeightVersionRepository
from ruleout_scorer.ranking.weights import load_weights
from ruleout_scorer.service import Scorer


def build_role(container: Container, config: ProcessConfig) -> RoleRuntime:
    weights = config.weights or load_weights(container.settings.weights)
    versions = WeightVersionRepository(
        container.records, weights, pinned=bool(config.weights or container.settings.weights)
    )
    llm_client = container.llm_client
    role = RoleRuntime(
        Scorer(
            versions.get_active_weights, tuple(llm_client.registry.experts) if llm_client else ()
        ).get_subscriptions()
    )
    if llm_client:
        from ruleout_scorer.voting.handler import ExpertVoteHandler

        get_statistics = partial(container.feedback_repository.get_accuracy_report, ())
        role.subscriptions += ExpertVoteHandler(
            llm_client, versions.get_active_weights, get_statistics, container.settings.deadlines.vote
        ).get_subscriptions()
    return role
