"""The three steps from tables to an analysis: extract, analyze each domain, correlate.

Each step runs in its own pool and reads the artifacts of the previous one. If an artifact is missing, because it has
expired or the process that held it has exited, the step that needs it computes it again.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from cachetools import LRUCache

from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.model.incident import DataKind
from ruleout.ports.blobs import BlobStore
from ruleout.ports.tools import Query, Tools
from ruleout_agents.analysts.base.runner import analyze_domain
from ruleout_agents.correlation.analysis import IncidentAnalysis, correlate_findings
from ruleout_agents.features.extractor import extract_features, is_small_incident
from ruleout_agents.features.incident_features import DomainFeatures, IncidentFeatures, SharedFeatures
from ruleout_agents.features.kubernetes.extraction import ClusterFeatures
from ruleout_agents.features.live_data import LiveData, fetch_live_data
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.model.findings import Findings
from ruleout_agents.workers.analyzers import discover_analyzers
from ruleout_agents.workers.artifacts import INVESTIGATION_CACHE_SIZE, AnalysisKey, ArtifactStore

T = TypeVar("T")

FEATURES, SHARED_FEATURES, CLUSTER_FEATURES = "features", "features.shared", "features.cluster"


def get_findings_name(domain: Analyst) -> str:
    return f"findings.{domain}"


class AnalysisPipeline:
    def __init__(self, tools: Tools, blobs: BlobStore | None) -> None:
        self._tools = tools
        self._store = ArtifactStore(blobs)
        self._live_data = LRUCache[str, LiveData](INVESTIGATION_CACHE_SIZE)

    def evict_investigation(self, investigation: str) -> None:
        self._store.evict_investigation(investigation)
        self._live_data.pop(investigation, None)

    async def extract(self, key: AnalysisKey) -> IncidentFeatures:
        return await self._store.get_or_compute(key, FEATURES, partial(self._extract_and_save, key))

    async def analyze(self, key: AnalysisKey, domain: Analyst) -> tuple[DomainFeatures, Findings]:
        """Return the features of `domain`, and the findings of its analyzers."""
        features = await self._load_domain_features(key, domain)
        compute = partial(self._analyze_and_save, key, domain, features)
        return features, await self._store.get_or_compute(key, get_findings_name(domain), compute)

    async def correlate(self, key: AnalysisKey) -> IncidentAnalysis:
        return await self._store.get_or_compute(key, _get_analysis_name(key), partial(self._correlate_and_save, key))

    async def load_analysis(self, key: AnalysisKey) -> IncidentAnalysis:
        name = _get_analysis_name(key)

        async def read_or_correlate() -> IncidentAnalysis:
            return await self._store.read_blob(key, name, IncidentAnalysis) or await self._correlate_and_save(key)

        return await self._store.get_or_compute(key, name, read_or_correlate)

    async def _extract_and_save(self, key: AnalysisKey) -> IncidentFeatures:
        incident = key.scope.incident
        if key.scope.snapshot:
            queries = (self._tools.fetch(Query(scope=key.scope, kind=kind)) for kind in DataKind)
            results = dict(zip(DataKind, await asyncio.gather(*queries), strict=True))
            features = await _run(is_small_incident(results), partial(extract_features, incident, results, {}))
        else:
            client = InvestigationQueryClient(self._tools, key.investigation, key.scope)
            data = await fetch_live_data(client, key.parameters, self._live_data.get(key.investigation))
            self._live_data[key.investigation] = data
            data = await data.add_logs(key.parameters.suspects)
            features = await asyncio.to_thread(
                lambda: extract_features(incident, data.results, data.table_cache, data.extract_live_features())
            )
        artifacts: dict[str, object] = {f"{FEATURES}.{domain}": part for domain, part in features.domains.items()}
        artifacts[SHARED_FEATURES] = features.shared
        if features.cluster:
            artifacts[CLUSTER_FEATURES] = features.cluster
        await self._store.write_blobs(key, artifacts)
        return features

    async def _analyze_and_save(self, key: AnalysisKey, domain: Analyst, features: DomainFeatures) -> Findings:
        cluster = None
        if features.has_cluster:
            cluster = await self._load_features(key, CLUSTER_FEATURES, ClusterFeatures, lambda parts: parts.cluster)

        def run_analyst() -> Findings:
            cluster_sets = cluster.get_feature_sets() if cluster else ()
            return analyze_domain(domain, discover_analyzers(), [*features.feature_sets.items, *cluster_sets])

        async with self._store.get_cached(key).lock:
            findings = await _run(features.is_small, run_analyst)
        await self._store.write_blobs(key, {get_findings_name(domain): findings})
        return findings

    async def _correlate_and_save(self, key: AnalysisKey) -> IncidentAnalysis:
        domains = sorted(DOMAIN_ANALYSTS.difference(key.parameters.failed_analysts))
        shared = await self._load_features(key, SHARED_FEATURES, SharedFeatures, lambda parts: parts.shared)
        findings = await asyncio.gather(*(self._load_findings(key, domain) for domain in domains))
        findings_by_domain = dict(zip(domains, findings, strict=True))
        correlate = partial(correlate_findings, key.scope.incident, shared, findings_by_domain, discover_analyzers())
        analysis = await _run(shared.is_small, correlate)
        await self._store.write_blobs(key, {_get_analysis_name(key): analysis})
        # The features can be large, and only the analysis is needed while the investigation waits for a user.
        self._store.get_cached(key).results.evict_result(FEATURES)
        return analysis

    async def _load_findings(self, key: AnalysisKey, domain: Analyst) -> Findings:
        name = get_findings_name(domain)
        findings: Findings | None = self._store.get_cached(key).results.get_result(name)
        return findings or await self._store.read_blob(key, name, Findings) or (await self.analyze(key, domain))[1]

    async def _load_domain_features(self, key: AnalysisKey, domain: Analyst) -> DomainFeatures:
        name = f"{FEATURES}.{domain}"
        return await self._load_features(key, name, DomainFeatures, lambda parts: parts.domains[domain])

    async def _load_features(
        self, key: AnalysisKey, name: str, part_type: type[T], select_part: Callable[[IncidentFeatures], T | None]
    ) -> T:
        is_in_memory = self._store.get_cached(key).results.get_result(FEATURES) is not None
        part = None if is_in_memory else await self._store.read_blob(key, name, part_type)
        part = part or select_part(await self.extract(key))
        if part is None:
            raise LookupError(f"the data of {key.investigation} changed while it was analyzed: it has no {name}")
        return part


def _get_analysis_name(key: AnalysisKey) -> str:
    return "-".join(["analysis", *(f"without-{domain}" for domain in key.parameters.failed_analysts)])


async def _run(is_small: bool, compute: Callable[[], T]) -> T:
    """Call `compute`, in a thread unless the input `is_small`."""
    return compute() if is_small else await asyncio.to_thread(compute)
