"""Render an investigation as a report."""

from typing import Literal

from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.principals import Principal
from ruleout_gateway.reports import markdown, postmortem
from ruleout_gateway.reports.html import standalone

ReportFormat = Literal["markdown", "html", "postmortem"]


async def render_report(
    application: Application,
    principal: Principal,
    investigation_id: str,
    report_format: ReportFormat,
    revision: int | None = None,
) -> str:
    result = await application.investigations.get(principal, investigation_id, revision)
    if report_format == "postmortem":
        return postmortem.render_postmortem(
            result, (await application.learning.list_feedback(principal, investigation_id)).items
        )
    return standalone.render_html_report(result) if report_format == "html" else markdown.render_markdown_report(result)
