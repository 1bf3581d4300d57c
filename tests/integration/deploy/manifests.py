"""Renders the kustomizations, and resolves a container's arguments and environment as a kubelet would."""

import re
import subprocess
from functools import cache

import yaml

from lab.programs import fetch_conda_packages
from tests.integration.deploy.dockerfile import ROOT

K8S_DIRECTORY = ROOT / "deploy/k8s"
KUSTOMIZATIONS = [".", *sorted(f"overlays/{path.name}" for path in (K8S_DIRECTORY / "overlays").iterdir())]


def fetch_kubectl():
    return fetch_conda_packages("kubernetes-client=1.34") / "bin/kubectl"


@cache
def render_manifests(kustomization):
    process = subprocess.run(
        [fetch_kubectl(), "kustomize", K8S_DIRECTORY / kustomization], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    return list(yaml.load_all(process.stdout, yaml.CSafeLoader))


def get_manifests(kustomization, *kinds):
    return {
        manifest["metadata"]["name"]: manifest
        for manifest in render_manifests(kustomization)
        if manifest["kind"] in kinds
    }


def get_pod_templates(kustomization, kinds=("Deployment",)):
    return {name: manifest["spec"]["template"] for name, manifest in get_manifests(kustomization, *kinds).items()}


def resolve_container(kustomization, pod, secret):
    """Return the container's arguments and environment. `secret` is the data of `ruleout`, the only existing Secret."""
    (container,) = pod["spec"]["containers"]
    environment = {}

    def expand_variables(text):
        return re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], text)

    for source in container.get("envFrom", ()):
        if not source.get("secretRef", {}).get("optional"):
            environment |= get_manifests(kustomization, "ConfigMap")[source["configMapRef"]["name"]]["data"]
    for variable in container["env"]:
        match variable:
            case {"name": name, "value": value}:
                environment[name] = expand_variables(value)
            case {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}:
                environment[name] = pod["metadata"]["labels"][path.split("'")[1]]
            case {"name": name, "valueFrom": {"secretKeyRef": {"name": "ruleout", "key": key} as reference}}:
                if key in secret or not reference.get("optional"):
                    environment[name] = secret[key]
            case _:
                raise AssertionError(variable)
    return [expand_variables(argument) for argument in container.get("args", ())], environment
