import pytest

from lab.backfill import run_backfilled_prometheus
from ruleout.model.incident import DataKind, Incident
from ruleout_agents.features.system_description import describe_system
from ruleout_gateway.query.diagnostics import diagnose_sources
from tests.support.fake_http_server import ALERT_TIME, fetch_data, open_gateway
from tests.support.stacks import STACKS

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Serve each stack as a cluster of one Prometheus."""
    samples = [(ALERT_TIME.timestamp() + seconds, 1) for seconds in range(-900, 300, 15)]
    series = [
        (labels["__name__"], {key: labels[key] for key in labels.keys() - {"__name__"}} | {"cluster": name}, samples)
        for name, stack in STACKS.items()
        for labels in stack.series
    ]
    series.sort(key=lambda item: item[0])
    with run_backfilled_prometheus(series, tmp_path_factory.mktemp("prometheus")) as url:
        yield {"prometheus": {"url": url, "timeout": 120}}


@pytest.mark.parametrize("name", STACKS)
async def test_live_source_gives_same_model_as_file(sources, data_directory, name):
    async with open_gateway(data_directory, sources) as gateway:
        incident = Incident(started_at=ALERT_TIME, cluster=name)
        diagnostics = await diagnose_sources(gateway.live_sources, incident, describe_system)
    assert [problem for probe in diagnostics.probes for problem in probe.problems] == []
    STACKS[name].assert_model(diagnostics.system)
    assert diagnostics.ignored_metrics


async def test_query_by_component_finds_series_of_its_exporter(sources, data_directory):
    result = await fetch_data(data_directory, sources, DataKind.METRICS, {"cluster": "static"}, components=("mysql",))
    assert ("mysql", "exporter_up") in result.table.select("component", "metric").rows()
