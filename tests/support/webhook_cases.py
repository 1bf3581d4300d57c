"""Load the test cases of webhook receivers: one `<source>.yaml` per receiver, with `samples` and `signatures`."""

import hmac
import json
import time
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

import yaml

BODY_DIRECTORY = Path(__file__).parents[1] / "integration/gateway/webhooks"
SIGNING_KEY = b"a shared key"


@dataclass(frozen=True)
class Sample:
    source: str
    name: str
    body: bytes
    """The sample's inline `body`, else the file `<source>-<key>.json` in BODY_DIRECTORY."""
    events: list[str]
    """For each alert or change: its state or kind, its service, and its time in UTC."""
    headers: dict[str, str] = field(default_factory=dict)
    resolves: str | None = None
    """The key of the sample whose alert this one ends."""


@dataclass(frozen=True)
class SignatureCase:
    """An HMAC-SHA256 scheme, written from the vendor's documentation."""

    sample: Sample
    signed_content: str
    """A template with `{body}` and optionally `{timestamp}`."""
    headers: dict[str, str]
    """Templates with `{timestamp}` and the digest as `{hex}` or `{base64}`."""
    secret: str = "{key}"
    """A template with `{key}` or `{base64_key}`."""
    settings: dict[str, str] = field(default_factory=dict)
    """Further keys of the `webhooks` section."""

    def format_secret(self):
        return self.secret.format(key=SIGNING_KEY.decode(), base64_key=b64encode(SIGNING_KEY).decode())

    def build_headers(self, body, age_seconds=0):
        timestamp = int(time.time()) - age_seconds
        content = self.signed_content.format(body=body.decode(), timestamp=timestamp)
        digest = hmac.digest(SIGNING_KEY, content.encode(), "sha256")
        values = {"timestamp": timestamp, "hex": digest.hex(), "base64": b64encode(digest).decode()}
        return {name: template.format(**values) for name, template in self.headers.items()}


def load_cases(directory):
    """Return the samples, keyed by `<source>-<key>`, and the signature cases of the YAML files in `directory`."""
    samples, signature_cases = {}, []
    for file in sorted(directory.glob("*.yaml")):
        source, document = file.stem, yaml.safe_load(file.read_bytes())
        for key, fields in document["samples"].items():
            name = f"{source}-{key}"
            if "body" in fields:
                body = json.dumps(fields.pop("body")).encode()
            else:
                body = (BODY_DIRECTORY / f"{name}.json").read_bytes()
            samples[name] = Sample(source, name, body, **fields)
        for fields in document.get("signatures", ()):
            signature_cases.append(SignatureCase(samples[f"{source}-{fields.pop('sample')}"], **fields))
    return samples, signature_cases
