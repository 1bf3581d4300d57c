import pytest

from ruleout.config.settings import load_settings
from ruleout.errors import InputError


@pytest.mark.parametrize("section", ["slack: {channel: C1}", "notify: {pagerduty: {email: on@call.example}}"])
def test_notification_secrets_are_required_only_when_posting(tmp_path, monkeypatch, section):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ruleout.yaml").write_text(f"{section}\nretries: {{attempts: 2}}")
    settings = load_settings()
    assert (settings.retries.attempts, settings.slack, settings.notify.pagerduty) == (2, None, None)
    with pytest.raises(InputError, match=section.partition(":")[0]):
        load_settings(with_notifications=True)


@pytest.mark.parametrize("key", ["github_secrett", "sns_topic", "service"])
def test_misspelt_webhook_key_is_rejected(tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ruleout.yaml").write_text(f"webhooks: {{{key}: value}}")
    with pytest.raises(InputError, match=f"setting webhooks.{key}: unknown key"):
        load_settings()


def test_webhook_secret_variable_overrides_file_and_is_masked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ruleout.yaml").write_text("webhooks: {github_secret: from-file, grafana_secret: from-file}")
    monkeypatch.setenv("RULEOUT_WEBHOOKS__GITHUB_SECRET", "12345")
    webhooks = load_settings().webhooks
    secrets = {name: secret.get_secret_value() for name, secret in webhooks.get_secrets().items()}
    assert secrets == {"github": "12345", "grafana": "from-file"}
    assert "12345" not in repr(webhooks) + webhooks.model_dump_json()
