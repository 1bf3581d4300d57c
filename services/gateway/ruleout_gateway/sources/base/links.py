"""Build the URLs at which a reader can verify evidence."""

import json
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from ruleout_gateway.sources.base.query_context import TimeWindow
from ruleout_gateway.sources.base.settings import GrafanaUiSettings, format_base_url


def build_url(base_url: str, parameters: Mapping[str, object]) -> str:
    return f"{base_url}?{urlencode(parameters, doseq=True, quote_via=quote)}"


def build_explore_url(grafana: GrafanaUiSettings, window: TimeWindow, **query: str) -> str:
    start, end = window.to_epoch(1000)
    pane = {
        "datasource": grafana.datasource,
        "queries": [{"refId": "A", "datasource": {"uid": grafana.datasource}, **query}],
        "range": {"from": str(start), "to": str(end)},
    }
    panes = json.dumps({"a": pane}, separators=(",", ":"))
    return build_url(f"{format_base_url(grafana.url)}/explore", {"schemaVersion": 1, "panes": panes})
