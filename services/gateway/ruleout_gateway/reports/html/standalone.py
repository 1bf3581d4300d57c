"""Render an investigation's page as a single file without scripts or external resources."""

from base64 import b64encode
from hashlib import sha256

from markupsafe import Markup

from ruleout.model.verdict import Result
from ruleout_gateway.reports.html.templating import read_static_file, render_template


def render_html_report(result: Result) -> str:
    """Return the report as ASCII, so that no terminal or mail client can corrupt its encoding."""
    style = read_static_file("style.css")
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    page = render_template(
        "report.html", result=result, progress=None, page_request=None, feedback=(), style=Markup(style), policy=policy
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()
