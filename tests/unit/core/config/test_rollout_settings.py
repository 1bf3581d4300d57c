import pytest

from ruleout.config.rollout import RolloutSettings
from ruleout.config.settings import load_settings
from ruleout.errors import InputError


@pytest.fixture
def load_rollout(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def load_rollout(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"RULEOUT_ROLLOUT__{name.upper()}", value)
        return load_settings().rollout

    return load_rollout


@pytest.mark.parametrize(
    "text", ["critical,high", " Critical , HIGH,", "critical high", '["critical", "high"]', "[P1, 'Sev 2']", "1,2"]
)
def test_severities_are_parsed_from_common_list_formats(load_rollout, text):
    assert load_rollout(severities=text).severities == ("critical", "high")


def test_single_name_number_and_percent_sign_are_parsed(load_rollout):
    rollout = load_rollout(severities="1", services="Checkout API, [ab]*", exclude_services="404", percent="12.5%")
    assert (rollout.severities, rollout.services) == (("critical",), ("Checkout API", "[ab]*"))
    assert (rollout.exclude_services, rollout.percent) == (("404",), 12.5)


def test_config_file_accepts_list_scalar_or_null(load_rollout, tmp_path):
    (tmp_path / "ruleout.yaml").write_text("rollout:\n  severities: [1, page]\n  services: cart\n  exclude_services:\n")
    assert load_rollout() == RolloutSettings(severities=["critical"], services=["cart"])


@pytest.mark.parametrize("percent", ["101", "-1", "half", "nan"])
def test_invalid_percentage_is_rejected(load_rollout, percent):
    with pytest.raises(InputError, match=r"rollout\.percent"):
        load_rollout(percent=percent)


def test_severity_matches_vendor_aliases():
    rollout = RolloutSettings(severities=["critical", "Wake Me"])
    severities = ["CRITICAL", "P1", "SEV-1", "page", "wake_me", None, "P2", "warning", "whenever"]
    assert [severity for severity in severities if rollout.get_severity_skip_reason(severity)] == [
        "P2",
        "warning",
        "whenever",
    ]
    assert "no severity" in RolloutSettings(without_severity=False).get_severity_skip_reason(None)


def test_exclusion_overrides_inclusion():
    rollout = RolloutSettings(services=["pay*", "cart"], exclude_services=["*-canary"])
    services = ["Payments", "cart", "payments-canary", "carts", None]
    assert [service for service in services if not rollout.get_service_skip_reason(service)] == ["Payments", "cart"]
    assert RolloutSettings(exclude_services=["cart"]).get_service_skip_reason(None) is None


def test_raising_percentage_only_adds_incidents():
    ids = [f"{n:012x}" for n in range(4000)]
    at_0_percent, at_10_percent, at_50_percent, at_100_percent = (
        {incident_id for incident_id in ids if not rollout.get_sampling_skip_reason(incident_id)}
        for rollout in (RolloutSettings(percent=percent) for percent in (0, 10, 50, 100))
    )
    assert set() == at_0_percent < at_10_percent < at_50_percent < at_100_percent == set(ids)
    assert (len(at_10_percent), len(at_50_percent)) == (pytest.approx(400, abs=60), pytest.approx(2000, abs=100))
