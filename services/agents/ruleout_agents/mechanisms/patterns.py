"""Regular expression fragments that the metric and log patterns of several signals share."""

TIME_PATTERN = (
    r"\b(latenc\w*|lat|duration|elapsed|rt|took|(response|resp|request|req|processing|service|exec\w*) times?)\b"
)
FAILURE_PATTERN = r"\b(err|errs|errors?|fail\w*|faults?|exceptions?|5xx|timeouts?|rejected|refused|aborted)\b"
NETWORK_PATTERN = r"\b(net|network|netstat|tcp|udp|packets?|nic|eth|rx|tx)\b"
DATABASE_PATTERN = r"\b(db|sql|query|queries|database|statements?)\b"
POOL_PATTERN = r"\b(pool|client connections?|rejected connections)\b"
OUTGOING_PATTERN = r"\b(client|outbound|outgoing|egress|upstream)\b"


def build_status_pattern(codes: str) -> str:
    """Return a pattern for the HTTP status `codes` in an access log or client error, but not in a size or duration."""
    prefix = r'http/[0-9.]+"?|\bhttp(?: error)?|status(?:[ _.]?code)?(?: of)?"?|response[ _]code"?|\[gin\][^|]*\|'
    terminator = r'(?:[,;:")}\]\n]|\.?$|\. )'
    return (
        rf'(?:{prefix}|responded with|answered)[=: ] ?"?(?:{codes})(?: |{terminator})|returned (?:{codes}){terminator}'
    )
