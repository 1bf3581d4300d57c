"""Render Jinja templates. Every value is HTML-escaped and stripped of control characters."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Dimension
from ruleout.model.mechanisms import MechanismId
from ruleout.model.verdict import HypothesisStatus, Result, Status
from ruleout_gateway.reports import message_text
from ruleout_gateway.reports.alerts import describe_revision
from ruleout_gateway.reports.html.diagram import build_diagram
from ruleout_gateway.reports.html.guidance import build_guidance
from ruleout_gateway.reports.html.plot import build_plot, format_quantity
from ruleout_gateway.reports.user_conclusion import find_user_conclusion


def render_template(template: str, **values: object) -> str:
    return _get_environment().get_template(template).render(values).encode(errors="replace").decode()


@cache
def read_static_file(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize_value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "message_text": message_text,
        "HypothesisStatus": HypothesisStatus,
        "dimensions": list(Dimension),
        "statuses": list(Status),
        "mechanisms": list(MechanismId),
        "build_plot": build_plot,
        "build_diagram": build_diagram,
        "build_guidance": build_guidance,
        "find_user_conclusion": find_user_conclusion,
    }
    environment.filters |= {
        "format_percent": message_text.format_percent,
        "describe_revision": describe_revision,
        "format_quantity": format_quantity,
        "format_identifier": message_text.format_identifier,
        "format_time": _format_time,
        "select_charted_evidence": _select_charted_evidence,
    }
    environment.tests["http_url"] = _is_http_url
    return environment


def _sanitize_value(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return "\n".join(message_text.sanitize_text(line.expandtabs(4)) for line in value.splitlines())
    return "" if value is None else value


def _select_charted_evidence(evidence_ids: Iterable[str], result: Result) -> list[Evidence]:
    evidence_by_id = {evidence.id: evidence for evidence in result.evidence if evidence.chart}
    return [evidence_by_id[evidence_id] for evidence_id in evidence_ids if evidence_id in evidence_by_id]


def _format_time(time: datetime, time_format: str = "%H:%M:%S") -> str:
    return format(time, time_format)


def _is_http_url(link: str | None) -> bool:
    """Return whether `link` is an HTTP or HTTPS URL. Other schemes could run a script."""
    return bool(link and link.startswith(("http://", "https://")))
