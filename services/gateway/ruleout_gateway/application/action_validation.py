"""Validate a user action against the current state of an investigation."""

from ruleout.errors import InputError
from ruleout.model.incident import Mode
from ruleout.model.user_actions import (
    ChooseHypothesis,
    ConfirmAspect,
    Resume,
    ReviewOutcome,
    ReviewVerdict,
    SetCheckOutcome,
    SkipRequest,
    SuggestHypothesis,
    SupplyData,
    UserAction,
    VerdictAspect,
)
from ruleout.model.verdict import Result, Status
from ruleout_gateway.auth.errors import WrongStateError

MAX_ACTION_COUNT = 200
MAX_SUPPLY_COUNT = 20


def validate_user_action(result: Result, user_action: UserAction) -> None:
    """Raise WrongStateError or InputError if `user_action` is not valid for the current state of `result`."""
    if result.status.is_aborted:
        raise WrongStateError(f"the investigation has {result.status}; retry it")
    if len(result.acts) >= MAX_ACTION_COUNT:
        raise WrongStateError(f"an investigation takes at most {MAX_ACTION_COUNT} acts; retry it to go on")
    if isinstance(user_action, SupplyData | SkipRequest):
        _validate_data_request(result, user_action)
    elif isinstance(user_action, SetCheckOutcome):
        _validate_check_is_open(result, user_action)
    elif rejection_reason := _find_rejection_reason(result, user_action):
        raise WrongStateError(rejection_reason)


def _find_rejection_reason(result: Result, user_action: UserAction) -> str | None:
    match user_action:
        case ChooseHypothesis() if not result.choices:
            return "the investigation is not waiting for a choice; suggest the hypothesis instead"
        case ChooseHypothesis() if all(choice.key != user_action.cause.key for choice in result.choices):
            return f"{user_action.mechanism} on {user_action.component} is not among the choices; suggest it instead"
        case SuggestHypothesis() if any(hypothesis.key == user_action.cause.key for hypothesis in result.hypotheses):
            return f"{user_action.mechanism} on {user_action.component} has been tested already"
        case Resume() if result.mode is Mode.AUTO or (result.status.is_final and result.hypotheses):
            return "the investigation is not waiting for anyone"
        case ConfirmAspect() if result.status is Status.RUNNING:
            return "there is nothing to confirm until the analysts have finished"
        case ConfirmAspect() if user_action.aspect is VerdictAspect.WHY and result.root_cause is None:
            return "there is no root cause to confirm"
        case ReviewVerdict() if result.status is not Status.CONCLUDED:
            return "there is no verdict to review yet"
        case ReviewVerdict() if user_action.revision not in (None, result.revision):
            return f"the verdict has changed; read revision {result.revision} and review that"
        case ReviewVerdict() if user_action.decision is ReviewOutcome.ACCEPT and result.root_cause is None:
            return "there is no root cause to accept; modify the verdict to name one"
    return None


def _validate_data_request(result: Result, user_action: SupplyData | SkipRequest) -> None:
    if (
        isinstance(user_action, SupplyData)
        and sum(record.act == user_action.act for record in result.acts) >= MAX_SUPPLY_COUNT
    ):
        raise WrongStateError(f"data can be supplied at most {MAX_SUPPLY_COUNT} times; upload it as one incident")
    # Data may be supplied in several parts or after a skip, so closed requests accept it too.
    request_ids = [
        request.id for request in (result.requests if isinstance(user_action, SupplyData) else result.open_requests)
    ]
    if user_action.request is not None and user_action.request not in request_ids:
        raise InputError(
            f"there is no open request {user_action.request}"
            + (f"; there is {', '.join(request_ids)}" if request_ids else "")
        )


def _validate_check_is_open(result: Result, user_action: SetCheckOutcome) -> None:
    checks = [
        check
        for hypothesis in result.hypotheses
        if hypothesis.key == user_action.cause.key
        for check in hypothesis.checks
    ]
    matching_checks = [check for check in checks if check.prediction == user_action.prediction]
    if not matching_checks:
        raise InputError(f"{user_action.mechanism} on {user_action.component} has no such check")
    if not any(check.is_unresolved for check in matching_checks):
        raise WrongStateError("only an inconclusive or untested check can be settled; reject the verdict to dispute it")
