"""A fake freight API for the example playbook. Loads 4471 to 4475 each have a different fault; 4476 has none."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8471

LOADS = {
    4471: ("oakmill", "redline", "RL-20931"),
    4472: ("oakmill", "bluehaul", "BH-7710"),
    4473: ("oakmill", "northway", "NW-5582"),
    4474: ("fernco", "bluehaul", "BH-7755"),
    4475: ("oakmill", "bluehaul", "BH-77O1"),
    4476: ("oakmill", "bluehaul", "BH-7790"),
}
RECORDS: dict[str, object] = {
    **{
        f"/loads/{load}": {"id": load, "shipper": shipper, "carrier": {"code": carrier, "reference": reference}}
        for load, (shipper, carrier, reference) in LOADS.items()
    },
    **{f"/links/{shipper}/{carrier}": {"status": "active"} for shipper, carrier, _ in LOADS.values()},
    "/links/oakmill/redline": {"status": "inactive", "reason": "the carrier has not accepted the invitation"},
    "/scrapes/4472": {"result": "failed", "error": "no table of positions on the page"},
    "/scrapes/4473": {"result": "failed", "error": "HTTP 503 from the portal"},
    "/scrapes/4475": {"result": "no match"},
    "/scrapes/4476": {"result": "ok"},
    "/portals/redline": {"up": True},
    "/portals/bluehaul": {"up": True},
    "/portals/northway": {"up": False},
    "/subscriptions/oakmill": {"days_left": 212},
    "/subscriptions/fernco": {"days_left": -9},
    **{
        f"/shipments/{carrier}/{reference}": {"state": "in transit"}
        for load, (_, carrier, reference) in LOADS.items()
        if load != 4475
    },
}


class FreightRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps(RECORDS.get(self.path, {"error": "not found"})).encode()
        self.send_response(200 if self.path in RECORDS else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class FreightServer(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    with FreightServer(("127.0.0.1", PORT), FreightRequestHandler) as server, suppress(KeyboardInterrupt):
        print(f"The freight API is at http://127.0.0.1:{PORT}")
        server.serve_forever()
