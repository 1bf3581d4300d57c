"""Remove references to incidents outside a principal's service scope from results and events."""

from ruleout.messages import Merge, Message, Observed, OpenInvestigation, Scored, Voted
from ruleout.model.context import SimilarIncident
from ruleout.model.revision import MergeTarget
from ruleout.model.verdict import Result
from ruleout_gateway.auth.principals import Principal


def filter_similar_incidents(
    principal: Principal, similar_incidents: tuple[SimilarIncident, ...]
) -> tuple[SimilarIncident, ...]:
    return tuple(incident for incident in similar_incidents if principal.can_access_service(incident.service))


def filter_result(principal: Principal, result: Result) -> Result:
    similar_incidents = filter_similar_incidents(principal, result.similar)
    merge_target = _filter_merge_target(principal, result.merged_into)
    return result.model_copy(update={"similar": similar_incidents, "merged_into": merge_target})


def filter_event(principal: Principal, event: Message) -> Message:
    if not principal.services:
        return event
    if isinstance(event, Observed) and event.context:
        filtered_fields = {"similar": filter_similar_incidents(principal, event.context.similar), "precedents": ()}
        return event.model_copy(update={"context": event.context.model_copy(update=filtered_fields)})
    if isinstance(event, OpenInvestigation):
        return event.model_copy(update={"merged_into": _filter_merge_target(principal, event.merged_into)})
    if isinstance(event, Merge):
        return event.model_copy(update={"target": _filter_merge_target(principal, event.target)})
    if isinstance(event, Scored | Voted):
        verdict = event.verdict.model_copy(
            update={"similar": filter_similar_incidents(principal, event.verdict.similar)}
        )
        return event.model_copy(update={"verdict": verdict})
    return event


def _filter_merge_target(principal: Principal, target: MergeTarget | None) -> MergeTarget | None:
    return target if target and principal.can_access_service(target.service) else None
