"""The developer analyst: compares a suspect's last change with the files in its stack traces."""

import re

import polars as pl
from pydantic_core import from_json

from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Check, Hypothesis, Outcome
from ruleout.model.incident import Incident
from ruleout.model.mechanisms import MechanismId
from ruleout.ports.tools import DIFF_TOOL, QueryStatus, ToolCall
from ruleout_agents.features.incident_features import LiveFeatures
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.model.changes import ROLLOUT_SECONDS

CODE_MECHANISMS = (MechanismId.BAD_RELEASE, MechanismId.CODE_ERROR, MechanismId.CRASH_LOOP)
MAX_PATCH_QUOTE_LENGTH = 1500

_REVISION_PATTERN = re.compile(r"(?<![0-9A-Za-z])(?<!sha256:)(?=[0-9]*[a-f])[0-9a-f]{7,40}(?![0-9A-Za-z])")


async def check_change_diff(
    client: InvestigationQueryClient, live: LiveFeatures, hypothesis: Hypothesis
) -> tuple[Check, list[Evidence]] | None:
    """Check whether the last change modified a file in the stack traces. Return None if not applicable.

    A change can break a file that it did not modify, so the outcome is never `refuted`.
    """
    revisions = (
        _find_last_revisions(live.changes, hypothesis, client.scope.incident)
        if hypothesis.mechanism in CODE_MECHANISMS
        else []
    )
    if not revisions:
        return None
    component, revision = hypothesis.component, revisions[-1]
    files = live.stack_trace_files.get(component, [])
    arguments = {"service": component, "revision": revision, "files": files}
    arguments |= {"previous": revisions[0]} if revisions[0] != revision else {}
    call = ToolCall.model_validate({"tool": DIFF_TOOL, "arguments": arguments, "investigation": client.investigation})
    result = await client.tools.call(call)
    if result.ending is QueryStatus.UNSUPPORTED:
        return None
    prediction = f"The last change to {component} touched a file that its stack traces name"
    try:
        diff = from_json(result.text)
    except ValueError:
        finding = next(iter(result.problems), "the change could not be read")
        return Check(prediction=prediction, outcome=Outcome.UNTESTED, finding=finding, decisive=False), []
    paths, patches = diff["paths"], diff["patches"]
    if patches:
        description = f"changed {', '.join(patch['path'] for patch in patches)}, named in its stack traces"
    else:
        description = f"changed {', '.join(paths[:3]) or 'no file'}" + (
            f" and {len(paths) - 3} more" if paths[3:] else ""
        )
        description += "; its stack traces name none of them" if files else "; no stack trace was logged"
    summary = f"{component}: commit {revision[:12]} {description}"
    quote = "\n".join(f"--- {patch['path']}\n{patch['patch']}" for patch in patches)[:MAX_PATCH_QUOTE_LENGTH] or None
    evidence = result.citation.create_evidence(summary, quote=quote)
    outcome = Outcome.HELD if patches else Outcome.INCONCLUSIVE
    check = Check(prediction=prediction, outcome=outcome, finding=summary, decisive=False, evidence=(evidence.id,))
    return check, [evidence]


def _find_last_revisions(changes: pl.DataFrame, hypothesis: Hypothesis, incident: Incident) -> list[str]:
    """Return the revisions of the last change before the onset that has any: the old one, if known, and the new."""
    onset = hypothesis.onset or incident.started_at
    changes = changes.filter(component=hypothesis.component).sort("time", descending=True)
    for time, summary, url in changes.select("time", "summary", "url").iter_rows():
        if onset is None or (time - onset).total_seconds() <= ROLLOUT_SECONDS:
            url_revisions = (
                _REVISION_PATTERN.findall(url.rpartition("/")[2])
                if url and re.search("/(commit|compare)/", url)
                else []
            )
            if revisions := url_revisions or _REVISION_PATTERN.findall(summary or "")[:2]:
                return revisions
    return []
