"""Select the components whose data an analyst requests after its report."""

from ruleout.messages import FollowUpRequest, Observed
from ruleout.model.analyst import Analyst
from ruleout_agents.correlation.analysis import IncidentAnalysis

MAX_FOLLOW_UPS_PER_ANALYST = 8
CALLEE_WEIGHT_FACTOR = 0.8
"""The weight of a follow-up on a callee, as a fraction of its caller's symptom score."""
ALERT_SCORE = 0.5


def add_follow_ups(report: Observed, analysis: IncidentAnalysis) -> Observed:
    """Return `report` with follow-up requests. It is unchanged for files, which are already fully loaded."""
    if analysis.live is None:
        return report
    requests = [
        FollowUpRequest(
            component=observation.component,
            weight=observation.strength,
            reason=f"it shows unusual {observation.signal.label}",
        )
        for observation in report.observations
        if observation.component
    ]
    if report.analyst is Analyst.DEPENDENCIES:
        findings = analysis.findings
        scores_by_component = {findings.alerting_service: ALERT_SCORE} if findings.alerting_service else {}
        scores_by_component |= {name: symptom.anomaly_score for name, symptom in findings.symptoms.items()}
        requests += [
            FollowUpRequest(
                component=callee, weight=round(CALLEE_WEIGHT_FACTOR * score, 4), reason=f"{caller} calls it"
            )
            for caller, score in scores_by_component.items()
            for callee in findings.graph.get_callees(caller)
        ]
    requests_by_component = {
        request.component: request
        for request in sorted(requests, key=lambda request: (request.weight, request.component))
    }
    ranked_requests = sorted(requests_by_component.values(), key=lambda request: (-request.weight, request.component))
    unfetched_requests = tuple(
        request for request in ranked_requests if analysis.live.has_unfetched_data(request.component)
    )
    return report.model_copy(update={"follow_ups": unfetched_requests[:MAX_FOLLOW_UPS_PER_ANALYST]})
