"""Compare durable ingest throughput with a minimal FastAPI endpoint that only publishes to JetStream.

    python -m benchmarks.ingest

Each server is one process with a new NATS server. Every request is an Alertmanager notification with one alert, which
is the worst case. A rate is valid only if the stream then contains every request.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from multiprocessing import Process
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import nats
import uvicorn
from fastapi import FastAPI, Request
from pydantic import SecretStr

from lab.programs import fetch_debian_package, find_free_ports
from ruleout.config.gateway import ApiSettings
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles

REQUEST_COUNT = 4_000
CONNECTION_COUNT = 32
ROUND_COUNT = 3
TIMEOUT_SECONDS = 120
TOKEN = "benchmark"
PATH = "/v1/webhooks/alertmanager"

Server = Callable[[str, int, Path], Coroutine[Any, Any, None]]


async def serve_baseline(url: str, port: int, _: Path) -> None:
    stream, app = (await nats.connect(url)).jetstream(), FastAPI()
    await stream.add_stream(name="bare", subjects=["bare"])

    @app.post(PATH, status_code=202)
    async def receive_webhook(request: Request) -> None:
        await stream.publish("bare", await request.body())

    # By default uvicorn closes a connection that is idle for 5 s, which can happen on a busy machine.
    await uvicorn.Server(uvicorn.Config(app, port=port, log_level="error", timeout_keep_alive=TIMEOUT_SECONDS)).serve()


async def serve_ruleout(url: str, port: int, data_directory: Path) -> None:
    settings = Settings(
        data=data_directory, nats_url=SecretStr(url), api_token=SecretStr(TOKEN), api=ApiSettings(grpc_port=0)
    )
    async with run_roles(settings, ProcessConfig(["api"], port)):
        await asyncio.Future()


def build_request(number: int) -> bytes:
    pod = f"checkout-6d8f7c9b54-{number:05}"
    alert = {
        "status": "firing",
        "labels": {"alertname": "Errors", "namespace": "shop", "pod": pod, "service": "checkout", "severity": "page"},
        "annotations": {"summary": "5xx ratio over 5%", "description": f"Pod {pod} fails 12.4% of requests."},
        "startsAt": "2026-11-17T09:42:15.318Z",
        "endsAt": "0001-01-01T00:00:00Z",
        "generatorURL": "https://prometheus.example.com/graph?g0.expr=errors",
    }
    body = json.dumps({"version": "4", "status": "firing", "alerts": [alert]})
    head = f"POST {PATH} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def connect_with_retry(port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    while True:
        with suppress(ConnectionError):
            return await asyncio.open_connection("127.0.0.1", port)
        await asyncio.sleep(0.05)


async def send_requests(port: int, requests: list[bytes]) -> None:
    """Send `requests` on a raw socket, because an HTTP client would use more CPU than the server does."""
    reader, writer = await connect_with_retry(port)
    for request in requests:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 202"):
            raise SystemExit(head.decode())
        await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
    writer.close()


@asynccontextmanager
async def start_nats(program: Path, directory: str) -> AsyncIterator[str]:
    port = find_free_ports(1)[0]
    options = ("-a", "127.0.0.1", "-p", str(port), "-js", "-sd", directory)
    process = await asyncio.create_subprocess_exec(program, *options, stderr=asyncio.subprocess.DEVNULL)
    try:
        await send_requests(port, [])
        yield f"nats://127.0.0.1:{port}"
    finally:
        process.terminate()
        await process.wait()


def run_server(server: Server, url: str, port: int, data_directory: Path) -> None:
    asyncio.run(server(url, port, data_directory))


async def measure_rate(server: Server, program: Path) -> float:
    requests, port = [build_request(number) for number in range(REQUEST_COUNT)], find_free_ports(1)[0]
    with TemporaryDirectory() as directory:
        async with asyncio.timeout(TIMEOUT_SECONDS), start_nats(program, directory) as url:
            process = Process(target=run_server, args=(server, url, port, Path(directory, "data")))
            process.start()
            try:
                await send_requests(port, requests[:1])
                start_time = perf_counter()
                await asyncio.gather(
                    *(send_requests(port, requests[index::CONNECTION_COUNT]) for index in range(CONNECTION_COUNT))
                )
                seconds = perf_counter() - start_time
            finally:
                process.kill()
                process.join()
            async with await nats.connect(url) as client:
                stored_count = sum(stream.state.messages for stream in await client.jetstream().streams_info())
    if stored_count <= REQUEST_COUNT:
        raise SystemExit(f"{server.__name__}: JetStream holds {stored_count} of {REQUEST_COUNT + 1} deliveries")
    return REQUEST_COUNT / seconds


async def main() -> None:
    program = fetch_debian_package("nats-server") / "sbin/nats-server"
    rounds = [
        (await measure_rate(serve_baseline, program), await measure_rate(serve_ruleout, program))
        for _ in range(ROUND_COUNT)
    ]
    baseline_rate, ruleout_rate = map(median, zip(*rounds, strict=True))
    print(
        f"bare endpoint {baseline_rate:,.0f}/s, Ruleout {ruleout_rate:,.0f}/s: "
        f"{ruleout_rate / baseline_rate:.0%} (median of {ROUND_COUNT})"
    )


if __name__ == "__main__":
    asyncio.run(main())
