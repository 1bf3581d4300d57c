import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2

from lab.programs import HOST, find_free_ports

TIMEOUT_SECONDS = 120


@contextmanager
def run_demo(directory, port):
    settings = {"RULEOUT_DATA": str(directory), "BROWSER": "true"}
    command = [Path(sys.executable).with_name("ruleout"), "demo", "--serve", "--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=directory, env=os.environ | settings, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_demo_prints_working_link(tmp_path):
    with run_demo(tmp_path, *find_free_ports(1)) as process:
        link = next(line for line in process.stdout if line.startswith("http")).strip()
        page = httpx2.get(link, follow_redirects=True, timeout=TIMEOUT_SECONDS, trust_env=False)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert "rates is slow on the network" in page.text


def test_demo_fails_without_link_when_port_is_in_use(tmp_path):
    with socket.create_server((HOST, 0)) as listener, run_demo(tmp_path, listener.getsockname()[1]) as process:
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, out) == (2, "")
    assert "cannot listen" in err


def test_text_command_imports_no_web_modules(tmp_path):
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("ruleout"), "demo"]
    process = subprocess.run(command, env=os.environ | {"RULEOUT_DATA": str(tmp_path)}, capture_output=True, text=True)
    imported_modules = {line.rpartition("| ")[2].strip() for line in process.stderr.splitlines()}
    assert "polars" in imported_modules and imported_modules.isdisjoint({"jinja2", "fastapi"})
