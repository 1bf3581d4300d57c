"""Amazon CloudWatch Logs. Credentials come from the AWS SDK's default provider chain."""

import asyncio
from collections.abc import Mapping
from functools import cached_property, partial
from importlib import import_module
from typing import Any
from urllib.parse import quote

from pydantic import Field

from ruleout.model.incident import DataKind
from ruleout_gateway.sources.base.errors import SourceError, TransientError
from ruleout_gateway.sources.base.http_client import shorten_error
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.log_fetcher import ERROR_KEYWORDS, LogLine, LogSearch, build_log_batch, fetch_logs
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import BaseUrl, SourceSettings, format_base_url
from ruleout_gateway.sources.base.source import Fetcher, LiveSource, SourceDefinition

MAX_PAGE_COUNT = 8
_SERVICE_PLACEHOLDER = "{service}"
_TRANSIENT_ERROR_CODES = ("ThrottlingException", "ServiceUnavailableException", "LimitExceededException")
_ACCESS_DENIED_CODES = ("AccessDeniedException", "UnrecognizedClientException", "ExpiredTokenException")
# Filter patterns are case-sensitive.
_ERROR_FILTER_PATTERN = " ".join(
    f"?{variant}" for keyword in ERROR_KEYWORDS for variant in (keyword, keyword.title(), keyword.upper())
)


class CloudWatchSettings(SourceSettings):
    region: str = Field(pattern=r"^[a-z0-9-]+$")
    group: str | None = Field(None, pattern=r"\{service\}")
    """The name of each service's log group, such as `/ecs/{service}`."""
    groups: dict[str, str] = Field(default_factory=dict)
    """Log group names by service, for groups that do not follow the `group` pattern."""
    profile: str | None = None
    url: BaseUrl | None = None
    per_second: float = Field(5, gt=0)


class CloudWatchSource(LiveSource[CloudWatchSettings]):
    def __init__(self, name: str, settings: CloudWatchSettings) -> None:
        super().__init__(name, settings)
        # The import is slow: resolving an alias must not pay for it, and neither must the first request's timeout.
        import_module("botocore.session")

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.LOGS: partial(fetch_logs, self)}

    async def fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        if search.component is None:
            raise SourceError("a log group is found by its service, and none is named; try --service")
        if (group := self._get_log_group(search.component)) is None:
            return build_log_batch([], is_truncated=False)
        start, end = window.to_epoch(1000)
        parameters: dict[str, Any] = {"logGroupName": group, "startTime": start, "endTime": end - 1}
        parameters |= {"filterPattern": _ERROR_FILTER_PATTERN} if search.errors_only else {}
        lines: list[LogLine] = []
        # An empty page can be followed by more pages.
        for _ in range(MAX_PAGE_COUNT):
            request = partial(asyncio.to_thread, self._filter_log_events, {**parameters, "limit": limit - len(lines)})
            page = await self.policy.execute(context.budget, request)
            lines += [
                LogLine(
                    event["timestamp"] * 1000,
                    search.component,
                    event["message"].rstrip("\n"),
                    None,
                    event["logStreamName"],
                )
                for event in page["events"]
            ]
            parameters["nextToken"] = page.get("nextToken")
            if not parameters["nextToken"] or len(lines) >= limit:
                break
        return build_log_batch(lines, is_truncated=bool(parameters["nextToken"]))

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None:
        if group := self._get_log_group(search.component or ""):
            region, (start, end) = self.settings.region, context.window.to_epoch(1000)
            # The console encodes its fragment twice, and writes % as $.
            url_fragment = quote(quote(group, safe=""), safe="") + "/log-events" + quote(f"?start={start}&end={end}")
            console_url = build_url(f"https://{region}.console.aws.amazon.com/cloudwatch/home", {"region": region})
            query = f"FilterLogEvents logGroupName={group!r} startTime={start} endTime={end}"
            context.add_citation(
                query, f"{console_url}#logsV2:log-groups/log-group/{url_fragment.replace('%', '$')}", search.components
            )

    def _get_log_group(self, component: str) -> str | None:
        pattern = self.settings.group
        return self.settings.groups.get(component) or (pattern and pattern.replace(_SERVICE_PLACEHOLDER, component))

    @cached_property
    def _client(self) -> Any:
        import botocore.config  # noqa: PLC0415
        import botocore.session  # noqa: PLC0415

        settings = self.settings
        config = botocore.config.Config(
            connect_timeout=settings.timeout, read_timeout=settings.timeout, retries={"total_max_attempts": 1}
        )
        session = botocore.session.Session(profile=settings.profile)
        url = format_base_url(settings.url) if settings.url else None
        return session.create_client("logs", settings.region, endpoint_url=url, config=config)

    def _filter_log_events(self, parameters: dict[str, Any]) -> Any:
        import botocore.exceptions  # noqa: PLC0415

        try:
            return self._client.filter_log_events(**parameters)
        except botocore.exceptions.ClientError as error:
            code = error.response["Error"].get("Code", "an error")
            cause = f"{code} ({shorten_error(error.response['Error'].get('Message', ''))})"
            if code in _TRANSIENT_ERROR_CODES:
                raise TransientError(cause) from None
            raise SourceError(cause, 403 if code in _ACCESS_DENIED_CODES else 400) from None
        except (botocore.exceptions.ConnectionError, botocore.exceptions.HTTPClientError):
            raise TransientError("no connection") from None
        except botocore.exceptions.BotoCoreError as error:
            raise SourceError(shorten_error(str(error))) from None


SOURCE = SourceDefinition(CloudWatchSource, CloudWatchSettings)
