import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ruleout.errors import InputError
from ruleout_gateway.query.source_registry import create_sources, list_knowledge_sources, list_source_types
from ruleout_gateway.sources import providers
from tests.support.fake_http_server import ALERT_TIME, fetch_data

URL = "http://127.0.0.1:9"


@pytest.fixture
def flags_provider(tmp_path, monkeypatch):
    """Add the source type `flags` as one file."""
    (provider_directory := tmp_path / "providers").mkdir()
    shutil.copy(Path(__file__).with_name("example_provider.py"), provider_directory / "flags.py")
    monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(provider_directory)])
    yield
    sys.modules.pop(f"{providers.__name__}.flags", None)
    vars(providers).pop("flags", None)


@pytest.mark.parametrize(
    ("name", "type_field"), [("flags", {}), ("feature_flags", {}), ("toggles", {"type": "feature_flags"})]
)
async def test_source_added_as_one_file_is_queried(flags_provider, serve, data_directory, name, type_field):
    server = await serve({"/toggles": [{"time": ALERT_TIME.isoformat(), "service": "cart", "flag": "new-fees"}]})
    sources = {name: server.build_source_config(project="shop", **type_field)}
    result = await fetch_data(data_directory, sources, "changes")
    assert result.table.select("time", "component", "summary").rows() == [(ALERT_TIME, "cart", "new-fees")]
    assert [request.query["project"] for request in server.requests] == ["shop"]


def test_added_source_validates_its_own_settings(flags_provider):
    with pytest.raises(InputError, match=r"sources\.flags\.project: Field required"):
        create_sources({"flags": {"url": URL}})


@pytest.mark.parametrize("source_type", ["flag", "", "__init__", "kubernetes.rollouts"])
def test_unknown_type_error_lists_discovered_types_and_aliases(flags_provider, source_type):
    with pytest.raises(InputError, match=r"one of .*elasticsearch, feature_flags, files, flags, github"):
        create_sources({"ours": {"type": source_type}})


def test_knowledge_sources_are_identified_by_their_provider():
    sources = {name: {} for name in (*list_source_types(), "unknown")} | {"wiki": {"type": "confluence"}}
    assert list_knowledge_sources(sources) == ["confluence", "github_issues", "pagerduty", "slack", "wiki"]


def test_source_types_are_unique_and_documented():
    page = (Path(__file__).parents[4] / "docs" / "sources.md").read_text()
    type_cells = re.findall(r"(?m)^\| (`.*?) \|", page.partition("## Types")[2].partition("\n## ")[0])[1:]
    assert list_source_types() == sorted(set(re.findall(r"`(\w+)`", " ".join(type_cells))))


def list_imported_modules(source_type):
    script = (
        "import sys; from ruleout_gateway.query.source_registry import create_sources;"
        f"create_sources({ {source_type: {'url': URL}} }); print(*sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_module_name_imports_only_its_provider():
    prefix = f"{providers.__name__}."
    assert [name for name in list_imported_modules("loki") if name.startswith(prefix)] == [f"{prefix}loki"]


def test_alias_imports_no_vendor_sdk():
    assert {"botocore", "lightkube", "mcp"}.isdisjoint(list_imported_modules("mimir"))
