"""Network transit time to and from a component has increased."""

from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.checks.transit import expect_uniform_latency
from ruleout_agents.mechanisms.next_steps import CORDON_NODE, PODS_COMMAND
from ruleout_agents.mechanisms.signals import LATENCY, NETWORK_DELAY
from ruleout_agents.mechanisms.triggers import NETWORK_LATENCY_PREDICTIONS
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger

MECHANISM = Mechanism(
    id="network_delay",
    category=Category.INFRASTRUCTURE,
    triggers=(
        Trigger(
            signals=(NETWORK_DELAY, LATENCY),
            claim="{component} is slow on the network",
            predictions=(
                *NETWORK_LATENCY_PREDICTIONS,
                expect_uniform_latency(),
                expect_not_caused_by(Signal.PACKET_LOSS),
            ),
            base_rate=BaseRate.SOMETIMES,
            next_step="Measure the round trip to {component} from a caller, and check its node's interface and proxy.",
        ),
    ),
    data_kind=DataKind.SPANS,
    diagnostic_command=PODS_COMMAND,
    remediations=(CORDON_NODE,),
    runbook_keywords=("network latency", "network slow", "round trip"),
)
