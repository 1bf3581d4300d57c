"""A real kube-apiserver on loopback, with no controllers and no kubelet."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.programs import HOST, fetch_conda_packages, find_free_ports, run_server, send_request
from tests.support import fake_vendors

AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}


@dataclass
class ApiServer:
    url: str
    directory: Path

    @property
    def ca(self):
        return self.directory / "apiserver.crt"

    def call_api(self, path, body=None, token="admin", **options):
        return send_request(
            self.url + path, body and json.dumps(body), ca=self.ca, Authorization=f"Bearer {token}", **options
        )

    def build_source_config(self, token):
        return fake_vendors.write_kubeconfig(self.directory / f"{token[-16:]}.config", self.url, token, self.ca)

    def read_audit_log(self):
        *complete_lines, _ = (self.directory / "audit.log").read_text().split("\n")
        return [json.loads(line) for line in complete_lines]


@contextmanager
def run_api_server(directory):
    """Run an API server with two tokens: `admin`, and `narrow`, which is bound to no role."""
    bin_directory = fetch_conda_packages("kubernetes-server=1.34", "etcd") / "bin"
    client_port, peer_port, port = find_free_ports(3)
    etcd_url, peer_url = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    server = ApiServer(f"https://{HOST}:{port}", directory)
    key_format = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (directory / "key").write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*key_format))
    (directory / "tokens").write_text("admin,admin,1,system:masters\nnarrow,narrow,2\n")
    (directory / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    etcd_options = (
        f"--data-dir=etcd --listen-client-urls={etcd_url} "
        f"--advertise-client-urls={etcd_url} --listen-peer-urls={peer_url} "
        f"--initial-advertise-peer-urls={peer_url} --initial-cluster=default={peer_url}"
    ).split()
    options = (
        f"--etcd-servers={etcd_url} --bind-address={HOST} --advertise-address={HOST} --secure-port={port} --cert-dir=. "
        "--endpoint-reconciler-type=none --token-auth-file=tokens --authorization-mode=RBAC "
        f"--service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer={server.url} "
        "--service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount "
        "--audit-policy-file=audit.json --audit-log-path=audit.log"
    ).split()
    with (
        run_server(
            [bin_directory / "etcd", *etcd_options],
            directory / "etcd.log",
            lambda: send_request(f"{etcd_url}/health"),
            cwd=directory,
        ),
        run_server(
            [bin_directory / "kube-apiserver", *options],
            directory / "api.log",
            lambda: server.call_api("/readyz"),
            cwd=directory,
        ),
    ):
        yield server
