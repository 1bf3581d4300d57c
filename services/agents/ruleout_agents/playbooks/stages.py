"""Handle the orchestrator's tasks with a playbook."""

from ruleout.messages import Disprove, HypothesesProposed, Message, Observe, Observed, ProposeHypotheses, Tested
from ruleout.model.analyst import Analyst
from ruleout.model.evidence import Observation
from ruleout.model.hypothesis import Candidate
from ruleout.model.signals import Signal
from ruleout.model.steering import Choice
from ruleout.ports.tools import Tools
from ruleout_agents.playbooks.run import OPEN_LOG_ODDS, PlaybookRun


async def handle_playbook_task(task: Observe | ProposeHypotheses | Disprove, tools: Tools) -> Message:
    assignment, investigation = task.scope.playbook, task.investigation
    assert assignment
    if isinstance(task, Observe) and task.analyst is not Analyst.APPLICATION:
        return Observed(investigation=investigation, round=task.round, analyst=task.analyst)
    run = PlaybookRun(assignment, investigation, tools, await tools.list_tools())
    evidence, blind_spots = await run.enrich_identifiers()
    match task:
        case Observe():
            return Observed(
                investigation=investigation,
                round=task.round,
                analyst=task.analyst,
                observations=tuple(
                    Observation(signal=Signal.OTHER, component=None, evidence=item) for item in evidence
                ),
                blind_spots=tuple(blind_spots),
            )
        case ProposeHypotheses():
            hypotheses = assignment.playbook.hypotheses
            return HypothesesProposed(
                investigation=investigation,
                round=task.round,
                candidates=tuple(
                    Candidate(**dict(hypothesis), terms={}, log_odds=OPEN_LOG_ODDS) for hypothesis in hypotheses
                ),
                described=tuple(
                    Choice(**dict(hypothesis) | {"claim": run.render_template(hypothesis.claim), "detail": ""})
                    for hypothesis in hypotheses
                ),
            )
        case Disprove():
            return Tested(
                investigation=investigation, round=task.round, hypothesis=await run.evaluate_cause(task.cause)
            )
