"""Run the Dockerfile without Docker: each stage is a directory, and a virtual environment replaces the base image."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import cache_from_source
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import pytest

from lab.programs import HOST, find_free_ports, run_server, send_request
from tests.integration.deploy.dockerfile import ENTRYPOINT, FINAL_STAGE, ROOT, parse_stages, parse_variables

pytestmark = pytest.mark.heavy

UV = Path(sys.executable).with_name("uv")
ABSOLUTE_PATH_PATTERN = re.compile(r"(?<![\w/.])(?=/(opt|src|usr/local|var/lib|etc|tmp)\b)")
USER, GROUP = map(int, FINAL_STAGE["USER"].split(":"))
IS_ROOT = os.geteuid() == 0
PYTHON = "/usr/bin/python3" if IS_ROOT else sys.executable
"""The system interpreter under root, because another user may be unable to read one in root's home directory."""


class Image:
    def __init__(self, root):
        self.root, self.working_directory = root, root
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("RULEOUT_", "PYTHON", "OTEL_"))
        }
        self.environment = inherited | {"PATH": f"{root}/usr/local/bin:/usr/bin:/bin"}

    def execute_stage(self, stage, previous_root):
        for instruction, original in stage:
            text = ABSOLUTE_PATH_PATTERN.sub(str(self.root), original)
            match instruction:
                case "ENV" | "ARG":
                    self.environment |= {
                        name: Template(value).substitute(self.environment)
                        for name, value in parse_variables(text).items()
                    }
                case "WORKDIR":
                    self.working_directory = Path(text)
                    self.working_directory.mkdir(parents=True)
                case "RUN":
                    text = text if IS_ROOT else re.sub(r" -[og] \d+", "", text)
                    subprocess.run(text, shell=True, check=True, cwd=self.working_directory, env=self.environment)
                case "COPY" if text.startswith("--from="):
                    _, source, target = text.split()
                    (previous_root / Path(source).relative_to(self.root)).rename(target)
                case "COPY":
                    self._copy_files(*text.split())
                case _:
                    assert instruction in ("FROM", "USER", "EXPOSE", "ENTRYPOINT", "CMD")

    def _copy_files(self, *names):
        *sources, target = names
        for source in sources:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
            if (ROOT / source).is_dir():
                shutil.copytree(
                    ROOT / source, self.working_directory / target, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / source, self.working_directory / target)

    def get_process_options(self, **variables):
        user = {"user": USER, "group": GROUP, "extra_groups": []} if IS_ROOT else {}
        return {"cwd": self.working_directory, "env": self.environment | variables, **user}


@pytest.fixture(scope="module")
def image():
    _, build, final = parse_stages()
    # Not under pytest's temporary directory, which only its owner can access.
    with TemporaryDirectory() as temporary:
        Path(temporary).chmod(0o755)
        root, build_root = Path(temporary, "root"), Path(temporary, "built")
        for stage in (build, final):
            seed = ["--seed"] * (stage is build)
            subprocess.run([UV, "venv", "--quiet", *seed, "--python", PYTHON, root / "usr/local"], check=True)
            (root / "opt").mkdir()
            (root / "tmp").mkdir()
            (root / "tmp").chmod(0o1777)
            image = Image(root)
            image.execute_stage(stage, build_root)
            if stage is build:
                root.rename(build_root)
        shutil.rmtree(build_root)
        yield image


def test_image_contains_compiled_pinned_packages_and_no_dev_tools(image):
    (packages,) = image.root.glob("opt/ruleout/lib/*/site-packages")
    pins = {line.split()[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    installed = {
        re.sub(r"[_.]", "-", package.name.lower()): package.version for package in distributions(path=[str(packages)])
    }
    assert [name for name, version in installed.items() if f"{name}=={version}" not in pins] == ["ruleout"]
    assert "pytest" not in installed
    tag = packages.parent.name.replace("python", "cpython-").replace(".", "")
    compiled = (
        cache_from_source(path).replace(sys.implementation.cache_tag, tag) for path in packages.glob("*/**/*.py")
    )
    assert [path for path in compiled if not Path(path).exists()] == []


def test_image_runs_as_nonroot_and_writes_only_data_directories(image):
    def list_readonly_files():
        writable_directories = (image.root / "var/lib/ruleout", image.root / "tmp")
        return {path for path in image.root.rglob("*") if not any(map(path.is_relative_to, writable_directories))}

    assert USER != 0
    before, (port,) = list_readonly_files(), find_free_ports(1)
    demo = json.loads(subprocess.check_output([*ENTRYPOINT, "demo", "--format", "json"], **image.get_process_options()))
    command = [*ENTRYPOINT, *json.loads(FINAL_STAGE["CMD"]), "--port", str(port)]
    options = image.get_process_options(RULEOUT_API__HOST=HOST, RULEOUT_API__GRPC_PORT="0")
    with run_server(command, image.root / "tmp/log", lambda: send_request(f"http://{HOST}:{port}/readyz"), **options):
        token = image.root / "var/lib/ruleout/token"
        page = send_request(
            f"http://{HOST}:{port}/investigations/{demo['id']}", Authorization=f"Bearer {token.read_text().strip()}"
        )
    assert "rates is slow on the network" in page
    assert token.stat().st_uid == (USER if IS_ROOT else os.geteuid())
    assert list_readonly_files() == before
