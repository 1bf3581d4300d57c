"""Report sections for the experts' results."""

from ruleout.model.consultation import AuditedFix, Cost, ExpertAnswer
from ruleout.model.hypothesis import Statement
from ruleout.model.verdict import Result


def build_expert_sections(result: Result) -> dict[str, list[Statement]]:
    """Return the non-empty expert sections by title. For a fix that failed its audit, only the reasons are shown."""
    consultation = result.consultation
    if consultation is None:
        return {}
    rejection_notes = [f"Withheld a fix: {'; '.join(fix.faults)}" for fix in consultation.rejected_actions]
    sections = {
        "Experts": [
            Statement(text=consultation.note),
            *filter(None, [consultation.explanation]),
            *map(_describe_answer, consultation.answers),
            *([Statement(text=format_cost(result.cost))] if result.cost else ()),
        ],
        "Suggested by experts": [
            Statement(text=text) for text in (*map(_format_fix, consultation.actions), *rejection_notes)
        ],
        "Alternatives": [
            Statement(
                text=(
                    f"{alternative.mechanism} on {alternative.component}, to {alternative.move}: "
                    f"{alternative.weight:.0%} of the experts' vote"
                )
            )
            for alternative in consultation.alternatives
        ],
        "Open questions": [Statement(text=question) for question in consultation.open_questions],
    }
    return {title: statements for title, statements in sections.items() if statements}


def format_cost(cost: Cost) -> str:
    dollars = f"${cost.dollars:.4f}" + (
        f", not counting {cost.unpriced} calls of unknown price" if cost.unpriced else ""
    )
    tokens = f"{cost.input_tokens:,} tokens in and {cost.output_tokens:,} out"
    return f"{cost.calls} calls ({cost.cached} from the cache), {tokens}: {dollars}"


def _describe_answer(answer: ExpertAnswer) -> Statement:
    if not answer.passed:
        return Statement(text=f"{answer.expert} was not counted: {'; '.join(answer.problems)}")
    if not (answer.cause and answer.explanation):
        return Statement(text=f"{answer.expert} named no cause")
    proof = ", with proof" if answer.proof else ""
    text = f"{answer.expert} blames {answer.cause.mechanism} on {answer.cause.component}{proof}"
    return Statement(text=text, evidence=answer.proof or answer.explanation.evidence)


def _format_fix(fix: AuditedFix) -> str:
    return f"{fix.text} ({fix.command})" if fix.command else fix.text
