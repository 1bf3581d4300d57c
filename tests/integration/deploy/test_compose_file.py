"""Tests of the Compose file as `docker-compose config` resolves it."""

import pytest

from ruleout_cli.bootstrap.roles import ROLE_NAMES
from tests.integration.deploy.compose import copy_compose_files, load_services, make_secrets, run_compose_config


@pytest.fixture
def directory(tmp_path):
    return copy_compose_files(tmp_path)


def test_compose_services_are_hardened_and_have_health_checks(directory):
    make_secrets(directory)
    services = load_services(directory)
    assert set(services) == {*ROLE_NAMES, "nats", "mongo", "qdrant"}
    assert [services[role]["command"][:2] for role in ROLE_NAMES] == [["serve", role] for role in ROLE_NAMES]
    assert all(
        service["read_only"] and service["cap_drop"] == ["ALL"] and service["healthcheck"]
        for service in services.values()
    )
    assert services["qdrant"]["environment"]["QDRANT__TELEMETRY_DISABLED"] == "true"


@pytest.mark.parametrize(("variables", "host"), [({}, "127.0.0.1"), ({"RULEOUT_BIND": "127.0.0.2"}, "127.0.0.2")])
def test_compose_publishes_only_gateway_ports(directory, variables, host):
    make_secrets(directory)
    services = load_services(directory, **variables)
    published = [
        (name, port["host_ip"], port["target"]) for name in services for port in services[name].get("ports", ())
    ]
    assert published == [("api", host, 8080), ("api", host, 7411)]


def test_compose_config_fails_when_secret_is_missing(directory):
    secrets = make_secrets(directory)
    (directory / ".env").unlink()
    for missing_name in secrets:
        process = run_compose_config(
            directory, **{name: value for name, value in secrets.items() if name != missing_name}
        )
        assert process.returncode
        assert f"{missing_name} is missing a value: run make .env" in process.stderr


def test_secrets_are_generated_once_with_private_permissions(directory):
    secrets = make_secrets(directory)
    assert len(set(secrets.values())) == len(secrets)
    assert make_secrets(directory) == secrets
    assert (directory / ".env").stat().st_mode & 0o777 == 0o600


def test_compose_passes_secrets_only_to_services_that_need_them(directory):
    secrets = make_secrets(directory)
    for name in ("sources", "models", "api"):
        secrets[name] = f"secret-of-{name}"
        (directory / f"deploy/compose/{name}.env").write_text(f"{name.upper()}={secrets[name]}")
    environments = {name: str(service["environment"]) for name, service in load_services(directory).items()}
    assert {
        name: {service for service in environments if secret in environments[service]}
        for name, secret in secrets.items()
    } == {
        "ADMIN_TOKEN": {"api"},
        "TOOLS_TOKEN": {"agents", "tools", "learning"},
        "NATS_PASSWORD": {*ROLE_NAMES, "nats"},
        "MONGO_PASSWORD": {*ROLE_NAMES, "mongo"},
        "QDRANT_API_KEY": {"learning", "qdrant"},
        "sources": {"tools"},
        "models": {"api", "agents", "scorer"},
        "api": {"api"},
    }
