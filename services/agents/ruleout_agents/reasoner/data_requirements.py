"""List the data that a hypothesis lacks, each with a read-only command whose output can be uploaded as is."""

from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.advice import DataRequirement
from ruleout.model.evidence import BlindSpotKind
from ruleout.model.hypothesis import Check, Hypothesis, HypothesisOutcome
from ruleout.model.incident import DataKind
from ruleout.model.system import Platform
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND
from ruleout_agents.mechanisms.registry import MECHANISMS_BY_ID
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.mechanism import CommandTemplate
from ruleout_agents.reasoner.commands import CommandTarget

MAX_UNINSTRUMENTED_COUNT = 2

COMMANDS_BY_KIND: dict[DataKind, CommandTemplate] = {
    DataKind.LOGS: LOGS_COMMAND,
    DataKind.METRICS: 'curl -sG "$PROMETHEUS_URL/api/v1/query_range" --data-urlencode {query}'
    " -d start={start} -d end={end} -d step=15",
    DataKind.SPANS: 'curl -sG "$JAEGER_URL/api/traces" --data-urlencode service={name}'
    " -d start={start_us} -d end={end_us} -d limit=100",
    DataKind.KUBERNETES: "{kubectl} get all,endpoints,ingresses,networkpolicies,pvc,quota,events,nodes -o json",
    DataKind.CHANGES: r"printf 'time\tcomponent\tkind\tsummary\n'; git log --first-parent --since={since} --until={end}"
    " --format={commit_row}",
}
DESCRIPTIONS_BY_KIND = {
    DataKind.LOGS: "the logs of {}",
    DataKind.METRICS: "the metrics of {}",
    DataKind.SPANS: "traces that pass through {}",
    DataKind.KUBERNETES: "the Kubernetes objects around {}",
    DataKind.CHANGES: "the commits released to {}, from its repository",
}


def list_data_requirements(
    hypothesis: Hypothesis, findings: FindingsIndex, target: CommandTarget
) -> tuple[DataRequirement, ...]:
    requirements = _iter_requirements(hypothesis, findings, target)
    return tuple({requirement.name: requirement for requirement in requirements}.values())


def _iter_requirements(
    hypothesis: Hypothesis, findings: FindingsIndex, target: CommandTarget
) -> Iterator[DataRequirement]:
    open_checks = sorted(
        (check for check in hypothesis.checks if check.is_unresolved), key=lambda check: not check.decisive
    )
    if not open_checks or target.kind in ("Node", "Namespace"):
        return
    component = hypothesis.component
    is_tentative = hypothesis.fate is not HypothesisOutcome.SURVIVED
    reason = _format_reason(open_checks[0])
    gaps = [spot for spot in hypothesis.blind_spots if spot.gap is BlindSpotKind.DEPENDENCY_UNINSTRUMENTED]
    candidates = sorted(findings.graph.get_callees(component)) if findings.is_visible(component) else [component]
    uninstrumented_names = [name for name in candidates if not findings.is_visible(name)]
    if gaps and uninstrumented_names:
        for name in uninstrumented_names[:MAX_UNINSTRUMENTED_COUNT]:
            callee_target = replace(target, component=name, profile=findings.system.get_profile(name))
            yield _build_requirement(DataKind.LOGS, callee_target, gaps[0].text, decisive=True)
    elif is_tentative and (missing_kind := _find_missing_kind(hypothesis, findings, target)):
        yield _build_requirement(missing_kind, target, reason, decisive=True)
    elif not hypothesis.is_default_candidate and not findings.graph and DataKind.SPANS not in target.inventory.kinds:
        reason = f"Without knowing who calls whom, a cause cannot be told from its victims. {reason}"
        yield _build_requirement(DataKind.SPANS, target, reason, decisive=is_tentative)


def _find_missing_kind(hypothesis: Hypothesis, findings: FindingsIndex, target: CommandTarget) -> DataKind | None:
    """Return the data kind that would show the mechanism of `hypothesis`, or None if it is already present."""
    mechanism = MECHANISMS_BY_ID[hypothesis.mechanism]
    kind, inventory = mechanism.data_kind, target.inventory
    if kind in (DataKind.CHANGES, DataKind.SPANS):
        return None if kind in inventory.kinds else kind
    if kind is DataKind.METRICS and mechanism.trigger_signals[0] not in findings.get_signals(hypothesis.component):
        return kind
    if kind is DataKind.KUBERNETES and not inventory.objects and target.platform is Platform.KUBERNETES:
        return kind
    return None if inventory.has_logs(hypothesis.component) else DataKind.LOGS


def _build_requirement(kind: DataKind, target: CommandTarget, reason: str, *, decisive: bool) -> DataRequirement:
    command = target.render_command(COMMANDS_BY_KIND[kind])
    assert command, f"no command fetches {kind} on {target.platform}"
    description = DESCRIPTIONS_BY_KIND[kind].format(target.component)
    return DataRequirement(
        kind=kind, component=target.component, what=description, command=command, why=reason, decisive=decisive
    )


def _format_reason(check: Check) -> str:
    return f"It could settle “{check.prediction}”: {check.finding}"
