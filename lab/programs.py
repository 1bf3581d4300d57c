"""Downloads real servers into .cache/programs and runs them on the loopback interface."""

import asyncio
import fcntl
import os
import platform
import random
import shutil
import signal
import socket
import ssl
import subprocess
import tarfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any

CACHE_DIRECTORY = Path(__file__).parent.parent / ".cache" / "programs"
HOST = "127.0.0.1"
SERVER_PORTS = range(10_000, 32_768)
_PORT_SEQUENCE = cycle(random.SystemRandom().sample(SERVER_PORTS, len(SERVER_PORTS)))
"""A port that was returned may not be bound yet, so it is not returned again until all others have been."""
START_TIMEOUT_SECONDS = 300


def fetch_debian_package(name: str) -> Path:
    """Unpack the Debian package `name` and return its `usr` directory.

    Nothing is installed, so no system service starts.
    """

    def download(directory: Path) -> None:
        if subprocess.run(["apt-get", "download", name], cwd=directory, capture_output=True).returncode:
            subprocess.run(["apt-get", "update"], check=True, capture_output=True)
            subprocess.run(["apt-get", "download", name], cwd=directory, check=True, capture_output=True)
        subprocess.run(["dpkg", "-x", next(directory.glob("*.deb")), directory], check=True)

    return _download_once(name, download) / "usr"


def find_chromium() -> str:
    """Return the path of the system's Chromium, which needs too many libraries to be unpacked.

    If it is missing, it is installed only when running as root, as in CI.
    """
    if shutil.which("chromium") is None and os.geteuid() == 0:
        apt = ["apt-get", "-y", "-o", "DPkg::Lock::Timeout=600"]
        for arguments in (["update"], ["install", "--no-install-recommends", "chromium"]):
            subprocess.run([*apt, *arguments], check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    executable = shutil.which("chromium")
    assert executable, "the browser tests need `chromium` on the PATH"
    return executable


def fetch_conda_packages(*specs: str) -> Path:
    from rattler import VirtualPackage, install, solve  # noqa: PLC0415

    async def download(directory: Path) -> None:
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        await install(records, directory, show_progress=False)

    # The caller may have an event loop running.
    with ThreadPoolExecutor(1) as executor:
        return _download_once(specs[0], lambda directory: executor.submit(asyncio.run, download(directory)).result())


def fetch_npm_binary(name: str, version: str) -> Path:
    package = f"{name}-linux-{'arm64' if platform.machine() == 'aarch64' else 'amd64'}"

    def download(directory: Path) -> None:
        subprocess.run(["npm", "pack", f"{package}@{version}"], cwd=directory, check=True, capture_output=True)
        with tarfile.open(next(directory.glob("*.tgz"))) as archive:
            archive.extractall(directory, filter="data")
        (directory / "package/bin" / package).chmod(0o755)

    return _download_once(f"{name}={version}", download) / "package/bin" / package


def _download_once(name: str, download: Callable[[Path], None]) -> Path:
    directory = CACHE_DIRECTORY / name.replace("=", "-")
    directory.mkdir(parents=True, exist_ok=True)
    with (CACHE_DIRECTORY / f"{directory.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".complete").exists():
            download(directory)
            (directory / ".complete").touch()
    return directory


def find_free_ports(count: int) -> list[int]:
    """Return `count` free ports. They are below the ephemeral range, so no outgoing connection can take one."""
    ports: list[int] = []
    for port in islice(_PORT_SEQUENCE, count + 100):
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError(f"could not find {count} free ports on {HOST}")


@contextmanager
def run_server(
    command: Sequence[str | Path], log: Path, check_ready: Callable[[], object], **options: Any
) -> Iterator[None]:
    """Run `command` for the duration of the context. Poll `check_ready` until it no longer raises OSError."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while True:
            with suppress(OSError):
                check_ready()
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.1)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def send_request(
    url: str, body: str | None = None, method: str | None = None, ca: Path | None = None, **headers: str
) -> str:
    request_headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    context = ssl.create_default_context(cafile=ca) if ca else None
    http_request = urllib.request.Request(url, body.encode() if body else None, request_headers, method=method)
    with urllib.request.urlopen(http_request, timeout=120, context=context) as response:
        return str(response.read().decode())
