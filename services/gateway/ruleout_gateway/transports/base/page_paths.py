"""The paths of the web pages. The middleware leaves their authentication to `SessionAuthenticator`."""

HOME_PATH = "/investigations"
SIGN_IN_PATH = "/sign-in"

_PAGE_PREFIXES = frozenset({"investigations", "lessons", "track-record", "sign-in", "sign-out", "static"})


def is_page_path(path: str) -> bool:
    return path == "/" or path.removeprefix("/").partition("/")[0] in _PAGE_PREFIXES


def sanitize_redirect_path(url: str | None) -> str:
    """Return `url` if it is a page of this site, else HOME_PATH, to prevent an open redirect after sign-in."""
    return url if url and url.startswith("/") and is_page_path(url.partition("?")[0]) else HOME_PATH
