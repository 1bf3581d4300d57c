"""Subscribe the extractor, the analysts and the reasoner to the bus, each as an independently scalable pool."""

from collections.abc import Collection

from ruleout.messages import (
    EXTRACTOR_POOL,
    REASONER_POOL,
    Correlate,
    Correlated,
    Disprove,
    ExtractFeatures,
    FeaturesExtracted,
    Finished,
    HypothesesProposed,
    Message,
    Observe,
    Observed,
    ProposeHypotheses,
    Tested,
)
from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.model.incident import DataKind
from ruleout.ports.blobs import BlobStore
from ruleout.ports.bus import Subscription
from ruleout.ports.tools import Tools
from ruleout_agents.context.architect import analyze_blast_radii
from ruleout_agents.context.sre import SreAnalyst
from ruleout_agents.correlation.follow_ups import add_follow_ups
from ruleout_agents.correlation.observations import build_report
from ruleout_agents.correlation.seasonality import build_history_request
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.features.user_data import UserDataMerger
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.playbooks.stages import handle_playbook_task
from ruleout_agents.reasoner.advice import describe_causes, evaluate_with_advice
from ruleout_agents.reasoner.evaluation import propose_candidates
from ruleout_agents.reasoner.precedents import apply_precedents
from ruleout_agents.workers.artifacts import AnalysisKey
from ruleout_agents.workers.fallbacks import PoolGuard
from ruleout_agents.workers.pipeline import AnalysisPipeline, get_findings_name

POOLS = (EXTRACTOR_POOL, *Analyst, REASONER_POOL)


class AgentHandler:
    def __init__(self, tools: Tools, sre: SreAnalyst, blobs: BlobStore | None) -> None:
        """`blobs` passes features and findings to the agents in other processes. It is None if there are none."""
        self._sre = sre
        self.tools = UserDataMerger(tools)
        self.pipeline = AnalysisPipeline(self.tools, blobs)

    def get_subscriptions(self, pools: Collection[str] = POOLS) -> list[Subscription]:
        # An analyst has one task per data version, so a process of analysts need not receive and decode each verdict.
        has_only_analysts = bool(pools) and set(pools) <= set(Analyst)
        handler = self._handle_and_evict if has_only_analysts else self.handle_task
        guards = {pool: PoolGuard(handler) for pool in pools}
        task_subscriptions = [
            Subscription(f"agents-{pool}", "tasks", guard.handle_task, pool, guard.handle_exhausted_retries)
            for pool, guard in guards.items()
        ]
        if has_only_analysts:
            return task_subscriptions
        return [*task_subscriptions, Subscription("agents", "verdicts", self.handle_task, broadcast=True)]

    async def handle_task(self, task: Message) -> list[Message]:
        match task:
            case Observe() | ProposeHypotheses() | Disprove() if task.scope.playbook:
                return [await handle_playbook_task(task, self.tools)]
            case ExtractFeatures():
                await self.pipeline.extract(AnalysisKey.from_task(task))
                return [FeaturesExtracted(investigation=task.investigation, round=task.round)]
            case Observe(analyst=Analyst.SRE):
                return [await self._sre.observe_context(task, self.pipeline.load_analysis(AnalysisKey.from_task(task)))]
            case Observe(analyst=Analyst.ARCHITECT):
                analysis = await self.pipeline.load_analysis(AnalysisKey.from_task(task))
                return [analyze_blast_radii(task, analysis.findings)]
            case Observe():
                return [await self._observe_domain(task)]
            case Correlate():
                return [await self._correlate_findings(task)]
            case ProposeHypotheses():
                return [await self._propose_hypotheses(task)]
            case Disprove():
                return [await self._disprove_cause(task)]
            case Finished() if not (task.result.consultation and task.result.consultation.awaited):
                self.pipeline.evict_investigation(task.investigation)
        return []

    async def _handle_and_evict(self, task: Message) -> list[Message]:
        try:
            return await self.handle_task(task)
        finally:
            self.pipeline.evict_investigation(task.investigation)

    async def _observe_domain(self, task: Observe) -> Observed:
        key = AnalysisKey.from_task(task)
        features, findings = await self.pipeline.analyze(key, task.analyst)
        index = FindingsIndex(task.scope.incident, features.system, [*findings.measurements, *findings.faults])
        blind_spots = features.coverage.list_blind_spots(has_call_graph=bool(features.system.calls))
        report = build_report(task, task.analyst, index, blind_spots + findings.blind_spots)
        return report.model_copy(update={"findings": key.get_blob_name(get_findings_name(task.analyst))})

    async def _correlate_findings(self, task: Correlate) -> Correlated:
        analysis = await self.pipeline.correlate(AnalysisKey.from_task(task))
        findings, live = analysis.findings, analysis.live
        reports = (build_report(task, domain, findings, analysis.blind_spots) for domain in sorted(DOMAIN_ANALYSTS))
        return Correlated(
            investigation=task.investigation,
            round=task.round,
            reports=tuple(add_follow_ups(report, analysis) for report in reports),
            history=build_history_request(findings) if live and not task.parameters.history else None,
            has_log_source=bool(live and DataKind.LOGS in live.covered_components),
        )

    async def _propose_hypotheses(self, task: ProposeHypotheses) -> HypothesesProposed:
        findings = (await self.pipeline.load_analysis(AnalysisKey.from_task(task))).findings
        candidates = apply_precedents(findings, propose_candidates(findings, task.triggers), task.precedents)
        choices = describe_causes(findings, candidates) if task.describe else ()
        return HypothesesProposed(
            investigation=task.investigation, round=task.round, candidates=candidates, described=choices
        )

    async def _disprove_cause(self, task: Disprove) -> Tested:
        analysis = await self.pipeline.load_analysis(AnalysisKey.from_task(task))
        client = InvestigationQueryClient(self.tools, task.investigation, task.scope)
        hypothesis = await evaluate_with_advice(analysis, client, task.cause)
        hypothesis = await self._sre.add_runbook_steps(hypothesis, analysis.findings)
        return Tested(investigation=task.investigation, round=task.round, hypothesis=hypothesis)
