import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout_gateway.formats.yaml_documents import load_documents

POD_NAME = "cart-7d9f8b6c5d-x2x4z"


def build_object(kind, name, **fields):
    metadata = {"name": name, "namespace": "shop", "creationTimestamp": "2025-03-14T10:00:00Z"}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata | fields.pop("metadata", {}), **fields}


def build_pod(name=POD_NAME, **container):
    return build_object("Pod", name, spec={"containers": [{"name": "app", "image": "cart:1.10", **container}]})


def parse_objects(incident_data):
    return [json.loads(text) for text in incident_data.tables["kubernetes"]["object"]]


def build_log_section(container, text):
    marker = f"logs for container {container} of pod shop/{POD_NAME} ===="
    return f"==== START {marker}\n{text}==== END {marker}\n"


ITEMS = [build_pod(), build_object("ConfigMap", "settings", data={"port": "8080", "debug": "true"})]
OBJECT_LIST = {"apiVersion": "v1", "items": ITEMS, "kind": "List"}
POD_LIST = {
    "kind": "PodList",
    "apiVersion": "v1",
    "items": [{"metadata": build_pod()["metadata"], "spec": build_pod()["spec"]}],
}
EMPTY_NODE_LIST = {"kind": "NodeList", "apiVersion": "v1", "items": None}


@pytest.mark.parametrize(
    "files",
    [
        {"kubernetes.json.gz": OBJECT_LIST},
        {"all": json.dumps(OBJECT_LIST, indent=4).encode("utf-16")},
        {"all.txt": yaml.safe_dump(OBJECT_LIST)},
        {"app.yml": "# rendered\n---\n" + yaml.safe_dump_all(ITEMS) + "---\n"},
        {"a.json": ITEMS[0], "b.json": ITEMS},
        {"watch.json": "\n".join(map(json.dumps, ITEMS))},
    ],
)
def test_objects_are_identical_in_every_file_format(read_files, files):
    incident_data = read_files(files)
    assert parse_objects(incident_data) == ITEMS
    assert incident_data.tables["kubernetes"].row(0)[:3] == ("Pod", "shop", POD_NAME)


@pytest.mark.parametrize("as_directory", [True, False])
def test_cluster_dump_yields_objects_and_logs_and_reports_forbidden_logs(read_files, as_directory):
    logs = build_log_section("app", "2025-03-14T10:00:00Z ERROR no route\n") + build_log_section(
        "proxy", "Request log error: forbidden\n"
    )
    directory_files = {"nodes.json": EMPTY_NODE_LIST, "shop/pods.json": POD_LIST, f"shop/{POD_NAME}/logs.txt": logs}
    dump_text = "".join(json.dumps(document, indent=4) + "\n" for document in (EMPTY_NODE_LIST, POD_LIST)) + logs
    incident_data = read_files(directory_files if as_directory else {"dump.log": dump_text})
    assert parse_objects(incident_data) == [build_pod()]
    assert incident_data.tables["logs"].select("component", "level").rows() == [(POD_NAME, "error")]
    [problem] = incident_data.problems
    assert problem.kind == "logs"
    assert problem.text.endswith(f"could not read the log of proxy in {POD_NAME}: 'forbidden'")


def test_saved_api_error_raises_input_error(read_files):
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "message": "pods is forbidden", "code": 403}
    with pytest.raises(InputError, match="refusal 'pods is forbidden'"):
        read_files({"pods.json": status})


def test_redacted_secret_retains_name_type_and_keys(read_files):
    metadata = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": '{"data":{"dsn":"b3Blbg"}}'}}
    secret = build_object(
        "Secret", "db", type="Opaque", data={"dsn": "b3Blbg"}, stringData={"u": "b3Blbg"}, metadata=metadata
    )
    [redacted_secret] = parse_objects(read_files({"s.json": secret}))
    assert "b3Blbg" not in json.dumps(redacted_secret)
    assert (redacted_secret["metadata"]["name"], redacted_secret["type"], redacted_secret["data"]) == (
        "db",
        "Opaque",
        {"dsn": "[redacted]"},
    )


def test_equal_passwords_get_same_placeholder_across_files_and_encodings(read_files):
    def build_pod_with_env(name, **env):
        return build_pod(name, env=[{"name": key, "value": value} for key, value in env.items()])

    files = {
        "a.json": build_pod_with_env("db", POSTGRES_PASSWORD="open@sesame"),
        "b.json": build_pod_with_env("cart", DB_URL="postgres://app:open%40sesame@db:5432/shop", DB_PASS="other"),
    }
    assert [
        entry["value"]
        for document in parse_objects(read_files(files))
        for entry in document["spec"]["containers"][0]["env"]
    ] == [
        "[redacted:1]",
        "postgres://app:[redacted:1]@db:5432/shop",
        "[redacted:2]",
    ]


def test_password_is_redacted_from_every_object_field(read_files):
    secret = "plainword"
    container = {
        "env": [{"name": "STRIPE_KEY", "value": secret}, {"name": "JAVA_OPTS", "value": f"-Ddb.password={secret}"}],
        "command": ["mysql", "-h", "db", f"-p{secret}"],
        "args": ["--db-password", f"two {secret}", f"--api-key=a {secret}"],
        "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": secret}]}},
    }
    metadata = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(build_pod(**container))}}
    data = {"jwt-secret": secret, "app.yaml": f"db:\n  password: {secret}\n", "c.json": f'{{"token": "{secret}"}}'}
    items = [
        build_pod(**container),
        build_object("Deployment", "cart", metadata=metadata),
        build_object("ConfigMap", "settings", data=data, binaryData={"store.p12": secret}),
        build_object("Event", "e", message=f"Readiness probe failed: redis://:{secret}@cache:6379"),
    ]
    redacted_objects = parse_objects(read_files({"all.json": items}))
    assert len(redacted_objects) == len(items)
    assert secret not in json.dumps(redacted_objects)


def test_secret_references_are_not_redacted(read_files):
    env = [
        {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db-creds", "key": "password"}}},
        {"name": "DB_PASSWORD_FILE", "value": "/run/secrets/db"},
        {"name": "DB_URL", "value": "postgres://app:$(DB_PASSWORD)@db:5432/shop"},
        {"name": "ALLOW_EMPTY_PASSWORD", "value": "yes"},
        {"name": "TOKEN_SERVICE", "value": "token:8080"},
    ]
    item = build_pod(env=env, args=["--tls-secret", "web-tls", "--token-ttl", "5m"])
    item["spec"] |= {"imagePullSecrets": [{"name": "regcred"}], "volumes": [{"secret": {"secretName": "web-tls"}}]}
    item["metadata"]["annotations"] = {"nginx.ingress.kubernetes.io/auth-secret": "basic-auth"}
    event = build_object("Event", "e", message='Error: secret "db-creds" not found')
    assert parse_objects(read_files({"all.json": [item, event]})) == [item, event]


YAML_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**15), 10**15)
    | st.text()
    | st.sampled_from(["1.10", "0644", "~", 0.5]),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text("abc1 :"), children, max_size=3),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(YAML_VALUES, max_size=3), st.booleans())
def test_yaml_documents_round_trip(documents, flow_style):
    assert load_documents(yaml.safe_dump_all(documents, default_flow_style=flow_style)) == documents


def test_yaml_loader_resolves_aliases_and_merges_and_keeps_timestamps_as_text():
    [document] = load_documents("a: &base {x: 1, at: 2025-03-14T10:00:00Z}\nb: {<<: *base, x: 0644}")
    assert document["b"] == {"x": 0o644, "at": "2025-03-14T10:00:00Z"}
