"""S37: a setting that Ruleout does not use is never ignored in silence."""

import os
import re
from pathlib import Path

import pytest

from ruleout.config.environment import check_variables
from ruleout.config.settings import load_settings
from ruleout.errors import InputError
from ruleout_gateway.query.source_registry import create_sources

ROOT = Path(__file__).parents[4]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("RULEOUT_")]:
        monkeypatch.delenv(name)

    def load_with(text=None, **variables):
        if text:
            Path("ruleout.yaml").write_text(text)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return load_settings(with_notifications=True)

    return load_with


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rolout: {shadow: true}", "rollout"),
        ("rollout: {shadwo: true}", "rollout.shadow"),
        ("shadow: true", "rollout.shadow"),
        ("rollout_shadow: true", "rollout.shadow"),
        ("rollout.shadow: true", "rollout.shadow"),
        ("looking: {timeout_seconds: 3}", "looking.patience"),
        ("models: {small: {modle: a}}", "models.small.model"),
        ("steering: {routes: [{match: {a: b}, mod: auto}]}", "steering.routes.0.mode"),
        ("webhooks: {sns_topic: []}", "webhooks.sns_topics"),
        ("slack: {bot_tokn: a, app_token: b}", "slack.bot_token"),
    ],
)
def test_unknown_key_is_rejected_with_nearest_key(load, text, expected):
    with pytest.raises(InputError, match=f"unknown key; the nearest valid one is {re.escape(expected)}$"):
        load(text)


def test_unknown_source_key_is_rejected_with_nearest_key():
    with pytest.raises(InputError, match=r"sources\.loki\.ulr: unknown key; .* sources\.loki\.url$"):
        create_sources({"loki": {"ulr": "http://127.0.0.1:3100"}})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rollout: {shadow: true}\nmodel: a\nrollout: {percent: 5}", "rollout at line 3 repeats line 1"),
        ("sources:\n  loki:\n    url: a\n    'url': b", "url at line 4 repeats line 3"),
    ],
)
def test_repeated_key_is_rejected(load, text, expected):
    with pytest.raises(InputError, match=expected):
        load(text)


def test_key_may_override_merged_anchor(load):
    settings = load("\ufeffmodels: {a: &base {model: x, timeout: 5}, b: {<<: *base, model: y}}")
    assert (settings.models["b"].model, settings.models["b"].timeout) == ("y", 5)


@pytest.mark.parametrize("filename", ["ruleout.yml", ".ruleout.yaml", "ruleout.yaml.txt"])
@pytest.mark.parametrize("text", [None, "model: a"])
def test_misnamed_file_is_reported(load, caplog, filename, text):
    Path(filename).write_text("rollout: {shadow: true}")
    load(text)
    assert caplog.messages == [f"{filename} is not read; the settings file is ruleout.yaml"]


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("RULEOUT_ROLLOUT_SHADOW", "RULEOUT_ROLLOUT__SHADOW"),
        ("RULEOUT_MONGO__URL", "RULEOUT_MONGO_URL"),
        ("RULEOUT_API__TOKEN", "api_token"),
        ("RULEOUT_ROLLOUT__SHADWO", "rollout.shadow"),
    ],
)
def test_variable_that_is_surely_a_setting_is_rejected(load, variable, expected):
    with pytest.raises(InputError, match=f"the nearest valid one is {expected}$"):
        load(**{variable: "true"})


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("RULEOUT_MONGODB_URL", "RULEOUT_MONGO_URL"),
        ("RULEOUT_ROLOUT__SHADOW", "RULEOUT_ROLLOUT__SHADOW"),
        ("RULEOUT_API_PORT", "RULEOUT_API__GRPC_PORT"),
        ("RULEOUT_DATA__DIR", "RULEOUT_DATA"),
    ],
)
def test_other_unused_variable_is_reported_without_its_value(load, caplog, variable, expected):
    load(**{variable: "hunter2"})
    assert caplog.messages == [f"{variable} is not a setting; the nearest valid one is {expected}"]


def test_used_and_injected_variables_are_not_reported(load, caplog):
    load(
        "sources: {loki: {token: '${RULEOUT_LOKI_TOKEN}'}}\nmodels: {a: {model: a, api_key_env: RULEOUT_KEY}}",
        RULEOUT_LOKI_TOKEN="a",
        RULEOUT_KEY="a",
        RULEOUT_API_SERVICE_HOST="10.0.0.1",
        RULEOUT_API_SERVICE_PORT_HTTP="8080",
        RULEOUT_SERVICE_PORT="8080",
        RULEOUT_API_PORT="tcp://10.0.0.1:8080",
        RULEOUT_NATS_PORT_4222_TCP_ADDR="10.0.0.2",
        RULEOUT_STEERING__OWNERS__CART="shop",
        RULEOUT_MODELS__A__TIMEOUT="5",
        RULEOUT_SOURCES__LOKI__URL="http://127.0.0.1:3100",
        RULEOUT_WEBHOOKS__GITHUB_SECRET="a",
        RULEOUT_LOOKING__PATIENCE="5",
        RULEOUT_UNSET="",
    )
    assert caplog.messages == []


def test_documented_variables_are_not_reported(load):
    paths = [ROOT / "README.md", ROOT / "docker-compose.yml", *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/**/*.yaml")]
    names = {name for path in paths for name in re.findall(r"RULEOUT_\w*[A-Z]\b", path.read_text())}
    names -= {"RULEOUT_ROLLOUT_SHADOW", "RULEOUT_DEAD"}  # The example of a mistake, and the name of a stream.
    assert len(names) > 30
    assert list(check_variables(dict.fromkeys(names, "1"), load())) == []
