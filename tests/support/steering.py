"""Steering helpers, and an incident that needs user input: cart's calls to rates fail, and rates has no telemetry."""

import asyncio

from tests.support.incident_builder import IncidentBuilder, from_onset

TIMEOUT_SECONDS = 60
RATES_DOWN = {"component": "rates", "mechanism": "dependency_down"}
PASSWORD = "tr0ub4dor-and-3"


def write_uninstrumented_incident(directory):
    builder = IncidentBuilder(namespace="shop", uninstrumented_components=("rates",), failures={"rates": 12})
    builder.add_routine_logs("cart")
    builder.add_logs("cart", "call to rates failed: connection refused", range(0, 300, 3))
    return builder.write(directory)


def build_rates_logs():
    """Return logs of rates in the format of `kubectl logs --timestamps`."""
    lines = [(second, f"INFO handled request {second} in 4 ms") for second in range(-900, 0, 5)]
    lines.insert(0, (-901, f"INFO connecting to postgres://app:{PASSWORD}@db/rates"))
    lines += [(second, "FATAL java.lang.OutOfMemoryError: Java heap space") for second in range(0, 300, 10)]
    return "".join(f"{from_onset(second):%Y-%m-%dT%H:%M:%S}.000000000Z {line}\n" for second, line in lines)


async def upload_incident(gateway, directory, **fields):
    files = [("files", (path.name, path.read_bytes())) for path in directory.iterdir()]
    response = await gateway.http.post("/v1/uploads", files=files, data=fields, timeout=TIMEOUT_SECONDS)
    return await wait_until_idle(gateway, response.raise_for_status().json()["id"])


async def wait_until_idle(gateway, investigation):
    await asyncio.wait_for(gateway.ruleout.event_watcher.wait_until_idle(investigation), TIMEOUT_SECONDS)
    return await gateway.get_json(f"/v1/investigations/{investigation}")


async def post_action(gateway, result, action, headers=None, **fields):
    path = f"/v1/investigations/{result['id']}/acts"
    return await gateway.http.post(path, json={"act": action, **fields}, headers=headers, timeout=TIMEOUT_SECONDS)


async def apply_action(gateway, result, action, **fields):
    response = await post_action(gateway, result, action, **fields)
    assert response.status_code == 200, response.text
    return await wait_until_idle(gateway, result["id"])
