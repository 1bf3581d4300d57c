"""Runs the Compose file's services as processes instead of containers, each on its own loopback address."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pymongo import MongoClient

from lab.deployment import Process
from lab.programs import HOST, fetch_conda_packages, fetch_debian_package, find_free_ports
from tests.integration.deploy import dockerfile
from tests.integration.deploy.dockerfile import ROOT
from tests.support.polling import wait_until

PORTS = (8080, 7411, 7412, 7413, 9464, 4222, 8222, 27017)


def copy_compose_files(directory):
    """Copy the Compose files to `directory`, without the developer's secrets and settings."""
    for name in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / name, directory)
    shutil.copytree(ROOT / "deploy/compose", directory / "deploy/compose", ignore=shutil.ignore_patterns("*.env"))
    return directory


def make_secrets(directory):
    subprocess.run(["make", ".env", f"PYTHON={sys.executable}"], cwd=directory, check=True, capture_output=True)
    return dict(line.split("=") for line in (directory / ".env").read_text().split())


def run_compose_config(directory, **variables):
    command = [fetch_conda_packages("docker-compose=5") / "bin/docker-compose", "config", "--format", "json"]
    return subprocess.run(
        command, cwd=directory, env={"HOME": str(directory), **variables}, capture_output=True, text=True
    )


def load_services(directory, **variables):
    process = run_compose_config(directory, **variables)
    assert (process.returncode, process.stderr) == (0, "")
    return json.loads(process.stdout)["services"]


class ComposeProject:
    def __init__(self, directory, qdrant_port):
        self.directory, self.services, self.processes = directory, load_services(directory), {}
        self.ports = dict(zip(PORTS, find_free_ports(len(PORTS)), strict=True)) | {6333: qdrant_port}
        self.hosts = {name: f"127.0.1.{number}" for number, name in enumerate(self.services, 1)} | {"qdrant": HOST}
        self.roles = [name for name, service in self.services.items() if service["image"].startswith("ruleout")]
        bin_directories = (
            Path(sys.executable).parent,
            fetch_debian_package("nats-server") / "sbin",
            fetch_conda_packages("mongodb=8.0") / "bin",
        )
        self._path = os.pathsep.join([*map(str, bin_directories), os.environ["PATH"]])

    def get_address(self, name, port):
        return f"{self.hosts[name]}:{self.ports[port]}"

    @contextmanager
    def run(self):
        with ExitStack() as stack:
            for name in ("nats", "mongo"):
                self._start_service(name, stack, [], {})
            self._wait_for_port("nats", 8222)
            self._wait_for_port("mongo", 27017)
            self._create_mongo_root_user()
            for name in self.roles:
                self._start_service(name, stack, dockerfile.ENTRYPOINT, dockerfile.ENVIRONMENT)
            for name in self.roles:
                self._wait_for_port(name, 8080)
            yield self

    def is_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        command = [self._translate_to_host(name, argument) for argument in command]
        return subprocess.run(command, env={"PATH": self._path}, capture_output=True).returncode == 0

    def _start_service(self, name, stack, entrypoint, image_environment):
        service = self.services[name]
        variables = image_environment | {
            key: value for key, value in service["environment"].items() if value is not None
        }
        environment = {key: self._translate_to_host(name, value) for key, value in variables.items()} | {
            "PATH": self._path
        }
        command = [self._translate_to_host(name, argument) for argument in (*entrypoint, *service["command"])]
        working_directory = (
            Path(self._translate_to_host(name, dockerfile.FINAL_STAGE["WORKDIR"])) if entrypoint else self.directory
        )
        self.processes[name] = process = Process(command, 0, working_directory / f"{name}.log", environment)
        stack.callback(process.close)
        process.start()

    def _wait_for_port(self, name, port):
        process = self.processes[name]

        def is_listening():
            assert process.child.poll() is None, process.log.read_text()[-3000:]
            with suppress(OSError), socket.create_connection((self.hosts[name], self.ports[port])):
                return True
            return False

        wait_until(is_listening)

    def _create_mongo_root_user(self):
        """Create the root user, as the entrypoint of the MongoDB image does."""
        variables = self.services["mongo"]["environment"]
        user, password = (variables[f"MONGO_INITDB_ROOT_{suffix}"] for suffix in ("USERNAME", "PASSWORD"))
        with MongoClient(self.get_address("mongo", 27017)) as client:
            client.admin.command("createUser", user, pwd=password, roles=["root"])

    def _translate_to_host(self, name, text):
        """Replace the hosts, ports and mounted paths in `text` with their local equivalents for service `name`."""
        for target, source in self._prepare_mounts(name).items():
            if text == target or text.startswith(f"{target}/"):
                return f"{source}{text.removeprefix(target)}"
        text = re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.hosts[name], text)
        text = re.sub(rf"\b({'|'.join(self.hosts)})(?=[:/]\d+\b)", lambda match: self.hosts[match[0]], text)
        return re.sub(rf"\b({'|'.join(map(str, self.ports))})\b", lambda match: str(self.ports[int(match[0])]), text)

    def _prepare_mounts(self, name):
        mounts = dict.fromkeys(self.services[name]["tmpfs"], self.directory / "tmpfs" / name)
        mounts |= {volume["target"]: self.directory / volume["source"] for volume in self.services[name]["volumes"]}
        for source in mounts.values():
            if not source.exists():
                source.mkdir(parents=True)
        return mounts
