"""Short descriptions of event log entries."""

from ruleout.messages import (
    Acted,
    AnalysisFailed,
    Consulted,
    Correlated,
    DeadlinePassed,
    FeaturesExtracted,
    HypothesesProposed,
    Interrupted,
    Merge,
    Message,
    Observed,
    OpenInvestigation,
    Reanalyze,
    Scored,
    Shortlisted,
    TaskFailed,
    Tested,
    Voted,
)


def describe_event(event: Message) -> str:
    match event:
        case OpenInvestigation():
            return "The analysts are gathering evidence"
        case Observed():
            anomaly_count = sum(observation.component is not None for observation in event.observations)
            return f"The {event.analyst} analyst reported; abnormal signals: {anomaly_count}"
        case FeaturesExtracted():
            return "The data has been read"
        case Correlated():
            requests = (request for report in event.reports for request in report.follow_ups)
            components = "" if event.history else ", ".join(dict.fromkeys(request.component for request in requests))
            return "The findings were compared" + (
                f"; the analysts ask for a look at {components}" if components else ""
            )
        case HypothesesProposed():
            return f"Weighing {len(event.candidates)} possible causes"
        case Shortlisted():
            return f"Trying to disprove {len(event.causes)} of them"
        case Tested():
            return f"{event.hypothesis.claim}: {event.hypothesis.fate.replace('_', ' ')}"
        case Acted():
            return f"{event.by} {event.act.description}"
        case DeadlinePassed():
            return f"The deadline to {event.stage} passed"
        case TaskFailed():
            return f"A task to {event.stage} failed"
        case Reanalyze():
            return f"Analyzing fresh data, because {event.reason.description}"
        case Merge():
            return f"Merged into {event.target.id}" if event.target else "Listed as an incident of its own"
        case AnalysisFailed():
            return f"The analysis {'starts again' if event.will_retry else 'stopped'}; {event.error}"
        case Interrupted():
            return "The command was stopped"
        case Scored():
            return "The verdict from code is in; the experts are at work" if event.experts else "The verdict is in"
        case Consulted():
            answer = event.expert_result.answer
            return f"The expert {answer.expert} {'answered' if answer.passed else 'gave no answer that passed'}"
        case Voted():
            return "The experts' answers have been weighed"
    return event.type
