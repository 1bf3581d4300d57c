"""The extractor, the analysts and the reasoner divide the work, and reach one verdict wherever they run."""

import json
from collections import Counter
from dataclasses import replace
from itertools import count

import polars as pl
import pytest

from ruleout.config.settings import Settings
from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.incident import DataKind
from ruleout_agents.analysts.base.runner import analyze_domain
from ruleout_agents.features import extractor
from ruleout_agents.workers import pipeline
from ruleout_agents.workers.analyzers import discover_analyzers
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.incident_builder import IncidentBuilder, run_investigation
from tests.support.separate_pools import MemoryBlobs, SeparatePools
from tests.unit.agents.analysts.kubernetes.baseline_cluster import NOW, BaselineCluster
from tests.unit.agents.analysts.kubernetes.test_mechanisms import SCENARIOS


@pytest.fixture
def investigate(tmp_path, monkeypatch):
    monkeypatch.setenv("RULEOUT_RETRIES__ATTEMPTS", "1")
    numbers = count()
    return lambda directory: run_investigation(directory, tmp_path / f"data-{next(numbers)}")


def get_verdict(result):
    assert result.status == "concluded"
    return result.model_dump(exclude={"id", "created_at"})


def write_cluster(directory, inject_fault):
    cluster = BaselineCluster()
    inject_fault(cluster)
    directory.mkdir()
    (directory / "incident.json").write_text(json.dumps({"namespace": "lib", "captured_at": NOW.isoformat()}))
    (directory / "kubernetes.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": cluster.objects})
    )
    if rows := cluster.get_log_rows():
        pl.DataFrame(rows, ["time", "component", "message"], orient="row").write_parquet(directory / "logs.parquet")
    return directory


def test_only_extractor_fetches_and_each_table_is_parsed_once(investigate, monkeypatch):
    expected = get_verdict(investigate(DEMO_DIRECTORY))
    pools, parse_counts = SeparatePools().install(monkeypatch), Counter()
    for kind, extract in extractor.EXTRACTORS_BY_KIND.items():

        def count_and_extract(*arguments, kind=kind, extract=extract):
            parse_counts[kind] += 1
            return extract(*arguments)

        monkeypatch.setitem(extractor.EXTRACTORS_BY_KIND, kind, count_and_extract)

    assert get_verdict(investigate(DEMO_DIRECTORY)) == expected
    assert pools.fetch_counts == {("extractor", kind): 1 for kind in DataKind}
    assert parse_counts == dict.fromkeys(extractor.EXTRACTORS_BY_KIND, 1)


def test_each_analyst_runs_once_and_measures_only_its_domain(investigate, monkeypatch):
    measured_domains = []

    def record_domains(domain, *arguments):
        findings = analyze_domain(domain, *arguments)
        measured_domains.append((domain, {measurement.signal.domain for measurement in findings.measurements}))
        return findings

    SeparatePools().install(monkeypatch)
    monkeypatch.setattr(pipeline, "analyze_domain", record_domains)
    investigate(DEMO_DIRECTORY)
    assert sorted(measured_domains) == [(domain, {domain}) for domain in sorted(DOMAIN_ANALYSTS)]


@pytest.mark.parametrize("inject_fault", [scenario.values[0] for scenario in SCENARIOS[::6]])
def test_kubernetes_verdict_survives_serialization(inject_fault, investigate, tmp_path, monkeypatch):
    directory = write_cluster(tmp_path / "incident", inject_fault)
    expected = get_verdict(investigate(directory))
    pools = SeparatePools().install(monkeypatch)
    assert get_verdict(investigate(directory)) == expected
    assert {pool for pool, _ in pools.fetch_counts} == {"extractor"}


@pytest.mark.parametrize(
    "content", [None, b"not MessagePack", b"\x92\xc4\x01\x01\x90"], ids=["expired", "corrupt", "other"]
)
def test_unusable_blob_is_computed_again(content, investigate, monkeypatch):
    class UnusableBlobs(MemoryBlobs):
        async def get(self, name):
            return content

    expected = get_verdict(investigate(DEMO_DIRECTORY))
    SeparatePools(UnusableBlobs()).install(monkeypatch)
    assert get_verdict(investigate(DEMO_DIRECTORY)) == expected


def fail_analyst(monkeypatch, failed_domain):
    def analyze_or_raise(domain, *arguments):
        if domain is failed_domain:
            raise MemoryError
        return analyze_domain(domain, *arguments)

    monkeypatch.setattr(pipeline, "analyze_domain", analyze_or_raise)


@pytest.mark.parametrize("domain", sorted(DOMAIN_ANALYSTS))
def test_failed_analyst_never_refutes_the_true_cause(domain, investigate, tmp_path, monkeypatch):
    builder = IncidentBuilder(delays={"rates": 400})
    builder.add_traces(own_ms={"rates": 400})
    directory = builder.write(tmp_path / "incident")
    cause = investigate(directory).root_cause
    fail_analyst(monkeypatch, domain)

    result = investigate(directory)

    assert any(f"The {domain} analyst failed" in blind_spot for blind_spot in result.blind_spots)
    assert all(hypothesis.status != "ruled_out" for hypothesis in result.hypotheses if hypothesis.key == cause.key)


async def test_failing_analyzer_is_blind_spot_and_others_still_run(tmp_path, monkeypatch):
    analyzers = discover_analyzers()
    failing_analyzer = replace(analyzers[0], analyze=lambda _: 1 / 0)
    monkeypatch.setattr(pipeline, "discover_analyzers", lambda: (failing_analyzer, *analyzers))

    async with run_in_process(Settings(data=tmp_path)) as container:
        result = await LocalClient(container).investigate_path(DEMO_DIRECTORY)

    assert result.root_cause.component == "rates"
    assert "metrics.parquet could not be analysed (ZeroDivisionError); please report this" in result.blind_spots
