"""Extract the data store URLs and listening ports that components log."""

import re

import polars as pl

from ruleout.catalog.products import join_patterns
from ruleout_agents.system.names import Endpoint, extract_endpoints

MAX_URL_COUNT = 2000
_URL_SCHEME_PATTERN = join_patterns(lambda product: "|".join(map(re.escape, product.url_schemes)))
_CONNECTION_URL_PATTERN = rf"((?:jdbc:[a-z]+|{_URL_SCHEME_PATTERN})://[!-~]+)"


def extract_connection_urls(logs: pl.DataFrame) -> list[tuple[str, Endpoint]]:
    """Return (component, endpoint) for each data store URL in `logs`. Many clients log it when they connect."""
    urls = (
        logs.select("component", url=pl.col("message").str.extract(_CONNECTION_URL_PATTERN))
        .drop_nulls()
        .unique()
        .sort("*")
    )
    return [
        (component, endpoint)
        for component, url in urls.head(MAX_URL_COUNT).iter_rows()
        for endpoint in extract_endpoints(url)[:1]
    ]


def extract_listening_ports(logs: pl.DataFrame) -> list[tuple[str, int]]:
    """Return (component, port) for each listening port reported in `logs`."""
    prefix_pattern = r"(?i-u)(?:listen(?:ing)? (?:on|at)|started on|running on)"
    port_pattern = prefix_pattern + r"[a-z0-9 .:/*\[\]()=]*?[ :=]([0-9]{2,5})(?:$|[ ,;:\"/)])"
    ports = logs.select("component", port=pl.col("message").str.extract(port_pattern).cast(pl.Int32))
    return list(ports.drop_nulls().unique().sort("*").iter_rows())
