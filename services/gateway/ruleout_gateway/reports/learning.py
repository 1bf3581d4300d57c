"""Render lessons, patterns, accuracy statistics and learning evaluations for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ruleout.model.accuracy import AccuracyReport, AccuracyStats
from ruleout.model.evaluation import ErrorCounts, LearningEvaluation
from ruleout.model.lesson import IncidentPattern, Lesson
from ruleout_gateway.reports.context import format_remedies
from ruleout_gateway.reports.evaluation import render_reliability_plot
from ruleout_gateway.reports.message_text import sanitize_text

MAX_CHECK_COUNT = 10
BIN_LABELS = ("0-20", "20-40", "40-60", "60-80", "80-100")
BAR_CHARACTERS = "▁▂▃▄▅▆▇█"


def render_lesson_table(lessons: Sequence[Lesson]) -> RenderableType:
    rows = (
        (
            lesson.id,
            f"{lesson.at:%F}",
            lesson.title,
            f"{lesson.component}: {lesson.mechanism}",
            "; ".join(fix.text for fix in lesson.fixes),
        )
        for lesson in lessons
    )
    table = _build_table(("Id", "Date", "Title", "Cause", "Fixes"), rows)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    return table


def render_pattern_list(patterns: Sequence[IncidentPattern]) -> RenderableType:
    lines = []
    for pattern in patterns:
        minutes = pattern.median_minutes_to_resolve
        details = f" · {pattern.count} incident{'s' * (pattern.count > 1)} · last {pattern.last_seen:%F}"
        details += f" · {minutes:g} min to resolve" if minutes is not None else ""
        lines.append(Text.assemble((sanitize_text(f"{pattern.component}: {pattern.mechanism}"), "bold"), details))
        lines += [Text(f"  {sanitize_text(remedy)}") for remedy in format_remedies(pattern)]
    return Group(*lines)


def render_track_record(record: AccuracyReport) -> RenderableType:
    if not record.reviewed:
        return "No feedback yet. Give some with: ruleout feedback ID --right"
    overall = record.overall
    parts: list[RenderableType] = [Text(f"Right in {overall.right} of {overall.cases} judged verdicts", "bold")]
    if overall.reliability:
        parts += [
            Text("Bar: how often it was right; │: what it claimed", "dim"),
            render_reliability_plot(overall.reliability),
        ]
    tallies_by_title = {
        "Mechanism named": record.mechanisms,
        "Analyst's first lead": record.analysts,
        "Expert": record.experts,
        "Under 60% right": record.weak_kinds,
    }
    tables = [_render_accuracy_table(title, tallies) for title, tallies in tallies_by_title.items() if tallies]
    if informative_checks := [check for check in record.checks if check.settled or check.misled][:MAX_CHECK_COUNT]:
        rows = ((check.prediction, check.ran, check.settled, check.misled) for check in informative_checks)
        tables.append(_build_table(("Check", "Ran", "Refuted a rival", "Refuted the truth"), rows))
    if record.missed_clues:
        tables.append(
            _build_table(("Clue missed", "Incidents"), ((clue.text, clue.count) for clue in record.missed_clues))
        )
    if record.ratings:
        tables.append(_build_table(("Rating", "Mean of 5"), record.ratings.items()))
    return Group(*parts, *(part for table in tables for part in ("", table)))


def render_learning_evaluation(evaluation: LearningEvaluation) -> RenderableType:
    def format_errors(errors: ErrorCounts) -> str:
        return f"{errors.without} → {errors.with_lessons} of {errors.cases}"

    rows = (
        (
            name,
            format_errors(metrics.all),
            format_errors(metrics.second_half),
            format_errors(metrics.new_faults),
            f"{metrics.recalled} of {metrics.repeats}",
        )
        for name, metrics in {**evaluation.suites, "(all)": evaluation.overall}.items()
    )
    table = _build_table(("Suite", "All", "Second half", "New faults", "Recalled"), rows)
    return Group(Text("Top-1 errors, without lessons → with them", "bold"), table)


def _render_accuracy_table(title: str, tallies: Sequence[AccuracyStats]) -> Table:
    def format_reliability_cells(tally: AccuracyStats) -> list[str]:
        bins = {round(reliability_bin.low * len(BIN_LABELS)): reliability_bin for reliability_bin in tally.reliability}
        cells = (bins.get(index) for index in range(len(BIN_LABELS)))
        return [
            f"{BAR_CHARACTERS[round(reliability_bin.hit_rate * (len(BAR_CHARACTERS) - 1))]}"
            f"{reliability_bin.hit_rate:.0%}"
            if reliability_bin
            else ""
            for reliability_bin in cells
        ]

    rows = (
        (tally.name, f"{tally.right}/{tally.cases}", f"{tally.accuracy or 0:.0%}", *format_reliability_cells(tally))
        for tally in tallies
    )
    return _build_table((title, "Right", "", f"If claiming {BIN_LABELS[0]}", *BIN_LABELS[1:]), rows)


def _build_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
    columns = (Column(title, overflow="fold") for title in header)
    table = Table(*columns, box=None, header_style="bold", collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(sanitize_text(str(cell))) for cell in row))
    return table
