"""Render an evaluation for the terminal: metrics, reliability and misses."""

from collections.abc import Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ruleout.model.evaluation import CaseResult, Evaluation, EvaluationMetrics, ReliabilityBin
from ruleout_gateway.reports.message_text import format_percent, sanitize_text

PLOT_WIDTH = 40

_COLUMN_TITLES = {
    "top1": "Top-1",
    "top3": "Top-3",
    "joint": "Joint",
    "sure": "Sure",
    "sure_and_right": "Sure: right",
    "calibration_error": "Calibr. error",
    "median_seconds": "Median s",
}


def render_evaluation(evaluation: Evaluation) -> RenderableType:
    overall = evaluation.overall
    parts: list[RenderableType] = [_render_metrics_table("Suite", {**evaluation.suites, "(all)": overall})]
    if overall.quiet_sure is not None and overall.quiet_root_cause is not None:
        healthy_count = overall.cases - overall.faulty
        false_positive_text = (
            f"a root cause in {overall.quiet_root_cause:.0%}, a sure suspect in {overall.quiet_sure:.0%}"
        )
        parts.append(Text(f" Where nothing was wrong ({healthy_count} cases): {false_positive_text}"))
    for name, expert in evaluation.experts.items():
        usage_text = f"median {expert.median_input_tokens:,.0f} input tokens, ${expert.dollars:.2f} in all"
        parts.append(
            Text(sanitize_text(f" Expert {name}: {expert.passed:.0%} passed, {expert.right:.0%} right; {usage_text}"))
        )
    parts += ["", _render_metrics_table("Fault", evaluation.faults), ""]
    parts += [Text("Reliability of the first suspect (bar: how often it was right; │: what it claimed)", "bold")]
    parts += [render_reliability_plot(evaluation.reliability), "", Text(f"Misses ({len(evaluation.misses)})", "bold")]
    return Group(*parts, *map(_render_miss, evaluation.misses))


def _render_metrics_table(heading: str, rows: Mapping[str, EvaluationMetrics]) -> Table:
    numeric_columns = (Column(title, justify="right") for title in ("Cases", *_COLUMN_TITLES.values()))
    table = Table(
        Column(heading, overflow="fold"), *numeric_columns, box=None, header_style="bold", collapse_padding=True
    )
    for name, metrics in rows.items():
        values = (getattr(metrics, field) for field in _COLUMN_TITLES)
        table.add_row(
            Text(sanitize_text(name)),
            str(metrics.cases),
            *("-" if value is None else f"{value:.2f}" for value in values),
        )
    return table


def render_reliability_plot(bins: Sequence[ReliabilityBin]) -> Table:
    plot = Table(box=None, show_header=False)
    for reliability_bin in bins:
        cells = ["█" if cell < round(reliability_bin.hit_rate * PLOT_WIDTH) else "·" for cell in range(PLOT_WIDTH)]
        cells[min(int(reliability_bin.probability * PLOT_WIDTH), PLOT_WIDTH - 1)] = "│"
        plot.add_row(
            f"{reliability_bin.low:.0%} to {reliability_bin.high:.0%}",
            "".join(cells),
            f"{reliability_bin.hit_rate:.0%} of {reliability_bin.cases}",
        )
    return plot


def _render_miss(case: CaseResult) -> Text:
    label, top_suspect = case.label, case.first
    rank_text = f"ranked {case.place}" if case.place else "not suspected"
    expected = f"{label.component} ({label.fault}), {rank_text}" if label.component else "nothing wrong"
    lines = [
        f"{top_suspect.component} {top_suspect.mechanism} {format_percent(top_suspect.probability)} won: {case.reason}"
        if top_suspect
        else case.reason
    ]
    lines += [f"Against the label: {case.rebuttal}"] if case.rebuttal else []
    heading = (sanitize_text(f" {case.suite}/{label.case}: "), "cyan")
    return Text.assemble(heading, sanitize_text(expected), *(f"\n   {sanitize_text(line)}" for line in lines))
