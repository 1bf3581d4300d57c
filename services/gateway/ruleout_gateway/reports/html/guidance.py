"""Advice for the user when a verdict is inconclusive."""

from ruleout.model.verdict import HypothesisStatus, Result, Status

MIN_HYPOTHESIS_COUNT = 3
MIN_SUSPECT_PROBABILITY = 0.4
"""If no suspect reaches this probability, the verdict is presented as weak."""


def build_guidance(result: Result) -> list[str]:
    if result.status is not Status.CONCLUDED:
        return []
    remaining_hypotheses = [
        hypothesis for hypothesis in result.hypotheses if hypothesis.status is not HypothesisStatus.RULED_OUT
    ]
    max_probability = max((suspect.probability for suspect in result.suspects), default=0)
    advice = []
    if not result.evidence:
        return ["There was no data to look at. Connect a source, or investigate the incident's files."]
    if not result.hypotheses:
        advice.append("No hypothesis was tested. Start from the symptoms, or investigate again in auto mode.")
    elif result.top_hypothesis is None and not result.what.symptoms:
        advice.append("The data shows no symptom. The alert may be false, or the trouble lies outside this data.")
    elif not remaining_hypotheses:
        advice.append("Every hypothesis was ruled out, so the cause may lie outside this data.")
    elif result.top_hypothesis is None or max_probability < MIN_SUSPECT_PROBABILITY:
        advice.append("Every hypothesis is weak. Take them as leads, and check one before you act on it.")
    elif len(result.hypotheses) < MIN_HYPOTHESIS_COUNT:
        advice.append("Few rivals were tested, so the answer has had little chance to be wrong.")
    if advice:
        advice.append(
            "If the trouble began earlier, widen the window or supply older data. Add any cause that you suspect."
        )
    if advice and result.blind_spots:
        advice.append("Supply what Ruleout could not see: it is listed under the blind spots.")
    return advice
