"""Errors of source requests."""

from ruleout.ports.tools import QueryStatus


class SourceError(Exception):
    """A source request failed. The message is worded to follow "could not read ...:"."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def query_status(self) -> QueryStatus:
        return QueryStatus.DENIED if self.status in (401, 403) else QueryStatus.FAILED


class OutageError(SourceError):
    """The whole source is unavailable, regardless of the request."""


class TransientError(OutageError):
    """A retry may succeed, after `retry_after_seconds` if the source specifies a delay."""

    def __init__(self, message: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
