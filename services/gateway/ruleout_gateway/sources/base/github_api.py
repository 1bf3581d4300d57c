"""Constants of GitHub's REST API, which the `github` and `github_issues` sources share."""

from pydantic import HttpUrl

GITHUB_API_URL = HttpUrl("https://api.github.com")
GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
