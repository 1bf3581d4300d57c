import json
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.redaction import is_secret_name, redact
from ruleout.redaction.columns import redact_column

# In each template, § marks the position of the secret.
SECRET_TEMPLATES = [
    "postgres://app:§@db:5432/shop",
    "redis://:§@cache:6379/0",
    "amqp://me@example.com:§@mq/",
    "app:§@tcp(db:3306)/shop",
    "dial app:§@db:5432 failed",
    "jdbc:oracle:thin:scott/§@db:1521:orcl",
    "jdbc:mysql://db:3306/shop?user=app&password=§&ssl=true",
    "Server=db;User Id=sa;Pwd=§;Database=shop",
    "host=db password=§ dbname=shop",
    "PGPASSWORD=§ psql",
    "DB_PASS=§",
    "STRIPE_KEY=§ REDIS_AUTH=§ DB_PASSWORD_2=§",
    "next=%2Flogin%3Fpassword%3D§%26user%3Dapp",
    "Driver=pg;Pwd={§}",
    "  - name: DB_PASSWORD\n-   value: §\n+   value: §",
    "spring.datasource.password = §",
    "User(name=bob, password=§)",
    "password: §",
    "+  client_secret: §",
    "password: |\n  §\nport: 5432",
    "X-Api-Key: §",
    "refreshed token: §",
    "login with password § failed",
    '{"password": "§", "user": "app"}',
    '{"msg":"body {\\"apiKey\\":\\"§\\"}"}',
    "{'secret': '§'}",
    ':password => "§"',
    '{"name":"DB_PASSWORD","value":"§"}',
    "EnvVar{Name:DB_PASSWORD,Value:§,ValueFrom:nil,}",
    "- name: API_TOKEN\n+   value: §",
    "DB_PASSWORD: § -> §",
    "DB_PASSWORD changed from § to §",
    "<password>§</password>",
    "run --db-password § --port 80",
    "run --token=§",
    "mysql -h db -uroot -p§ shop",
    "redis-cli -h cache -a § ping",
    "redis-server --requirepass §",
    "curl -s -u admin:§ http://api/",
    "ALTER USER app WITH PASSWORD '§'",
    "CREATE USER app IDENTIFIED BY '§'",
    "Authorization: Basic §",
    '"authorization":"Bearer §"',
    "Cookie: session=§",
    "aws_secret_access_key = §",
]

DIAGNOSTIC_LINES = [
    'FATAL: password authentication failed for user "app"',
    "Access denied for user 'app'@'10.0.0.7' (using password: YES)",
    'Error: secret "db-creds" not found',
    "couldn't find key password in Secret shop/db-creds",
    'MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found',
    '"Unable to retrieve pull secret" secret="shop/registry-login" err="not found"',
    "Unable to retrieve some image pull secrets (regcred); attempting to pull the image may not succeed.",
    "secretName: db-creds",
    "imagePullSecret: regcred2",
    '{"secretKeyRef":{"name":"db-creds","key":"password"}}',
    '{"secret":{"secretName":"web-tls"}}',
    "automountServiceAccountToken: false",
    "failed to fetch anonymous token: unexpected status from GET request to https://r.example/token?scope=x: 403",
    "failed to verify password: connection refused",
    "NOAUTH Authentication required. WRONGPASS invalid username-password pair",
    "dial tcp db:5432: connect: connection refused",
    "docker-pullable://redis:alpine@sha256:0123456789abcdef",
    "Bearer token is missing",
    'WWW-Authenticate: Bearer realm="registry"',
    "at Cart.Get(String id, CancellationToken token)",
    "max_tokens=512 bypass=cache PWD=/srv/app",
    "run --password-file /etc/creds --token --verbose",
    "password=${DB_PASSWORD}",
    "postgres://app:$(DB_PASSWORD)@db:5432/shop",
    '{"msg":"empty password=","code":1}',
    "risk-assessment-service-7d9f8b6c5d-x2x4z task-0123456789abcdefghijkl",
    "mysql -h db -P3306",
    "ROUTING_KEY=orders cache_key=item7",
    "could not read password: EOF",
    "dial tcp auth-token:8080: i/o timeout",
]


def redact_text_and_column(text):
    result = redact(text)
    assert redact_column(pl.Series([text, None])).to_list() == [result, None]
    return result


@pytest.mark.parametrize("template", SECRET_TEMPLATES)
def test_redaction_removes_only_secret(template):
    assert redact_text_and_column(template.replace("§", "Tr0ub4dor3")) == template.replace("§", "[redacted]")


@pytest.mark.parametrize("template", SECRET_TEMPLATES)
def test_redaction_is_idempotent(template):
    redacted_text = template.replace("§", "[redacted]")
    assert redact_text_and_column(redacted_text) == redacted_text


@pytest.mark.parametrize("text", DIAGNOSTIC_LINES)
def test_redaction_preserves_diagnostic_text(text):
    assert redact_text_and_column(text) == text


@pytest.mark.parametrize(
    "secret", ["p@ss/w0rd", "swordfish", "a,b;c&d", "12345678", "x#y?z!", "ab&c=d", "c2VjcmV0==", "é9ü"]
)
def test_url_password_is_redacted_with_special_characters(secret):
    assert redact_text_and_column(f"postgres://app:{secret}@db:5432/shop") == "postgres://app:[redacted]@db:5432/shop"


@pytest.mark.parametrize("secret", ["p@ss/w0rd", "swordfish", "a,b;c&d", "it's", "c2VjcmV0==", "no-way", "$ecret", "x"])
def test_key_value_password_is_redacted_with_special_characters(secret):
    assert redact_text_and_column(f"password={secret} user=app") == "password=[redacted] user=app"


@pytest.mark.parametrize("secret", ["secret", "password", "swordfish"])
def test_dictionary_word_password_is_redacted(secret):
    assert redact_text_and_column(f"DB_PASSWORD: {secret}") == "DB_PASSWORD: [redacted]"


@pytest.mark.parametrize(
    "key",
    [
        "AKIA" + "A1" * 8,
        "ghp_" + "a1" * 18,
        "xoxb-" + "12-ab" * 5,
        "sk_live_" + "a1" * 12,
        "sk-proj-" + "a1" * 20,
        "AIza" + "a1" * 17 + "x",
        "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln",
    ],
)
def test_vendor_key_is_redacted_without_label(key):
    assert redact_text_and_column(f"rejected {key} at once") == "rejected [redacted] at once"


def test_private_key_is_redacted_in_one_row_or_many():
    lines = ["-----BEGIN RSA PRIVATE KEY-----", "MIIE" * 16, "Qk9E" * 16, "ab==", "-----END RSA PRIVATE KEY-----"]
    assert redact_text_and_column("\n".join(lines)) == f"{lines[0]}[redacted]{lines[-1]}"
    next_line = "NullPointerException"
    assert redact_column(pl.Series([*lines, next_line])).to_list() == [
        lines[0],
        *["[redacted]"] * 3,
        lines[-1],
        next_line,
    ]


def test_variable_value_is_redacted_in_rows_after_its_name():
    lines = ["- name: DB_PASSWORD", "-  value: old", "+  value: new", "- name: PORT", "   value: 80"]
    expected = [lines[0], "-  value: [redacted]", "+  value: [redacted]", *lines[3:]]
    assert redact_column(pl.Series(lines)).to_list() == expected


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(min_size=1).map(lambda text: f"Zq{text}") | st.integers(min_value=0), st.integers(0, 1))
def test_redacted_json_remains_valid(secret, is_nested):
    text = json.dumps({"password": secret, "user": "app"})
    if is_nested and isinstance(secret, str) and "\\" not in secret:
        result = json.loads(json.loads(redact_text_and_column(json.dumps({"body": text})))["body"])
    else:
        result = json.loads(redact_text_and_column(text))
    assert result == {"password": "[redacted]", "user": "app"}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([*SECRET_TEMPLATES, *DIAGNOSTIC_LINES, " ", "\n", '"', "é", "="]), max_size=4),
        max_size=20,
    )
)
def test_column_redaction_matches_row_redaction(rows):
    texts = ["".join(row).replace("§", "s3cr3t-x") for row in rows]
    assert redact_column(pl.Series(texts, dtype=pl.String)).to_list() == [redact(text) for text in texts]


def test_column_redaction_matches_row_redaction_for_long_column():
    texts = [
        *(template.replace("§", "s3cr3t-x") for template in SECRET_TEMPLATES),
        *DIAGNOSTIC_LINES,
        "mail to ann@example.org",
        "idle",
    ]
    texts = [text for text in texts if "PRIVATE KEY" not in text]
    assert redact_column(pl.Series(texts * 600)).to_list() == [redact(text) for text in texts] * 600


def test_is_secret_name_distinguishes_secrets_from_references():
    secret_names = [
        "DB_PASSWORD",
        "apiKey",
        "STRIPE_KEY",
        "REDIS_AUTH",
        "Authorization",
        "PASSWORD_2",
        "SECRET_KEY_BASE",
    ]
    other_names = [
        "PASSWORD_FILE",
        "secretName",
        "TOKEN_URL",
        "ROUTING_KEY",
        "key",
        "topologyKey",
        "TOKEN_SERVICE_ADDR",
    ]
    assert [name for name in secret_names + other_names if is_secret_name(name)] == secret_names


def test_redacting_text_does_not_load_polars():
    code = "import sys, ruleout.redaction as r; r.redact('password=x'); sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
