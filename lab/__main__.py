"""`python -m lab record`, `suite` and `live`."""

import asyncio
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from lab import recorder
from lab.faults import Fault
from lab.incident_writer import write_incident_directory
from lab.live.cases import CASES
from lab.live.results import TABLE_HEADER, CaseOutcome, format_row, format_summary, has_passed
from lab.live.run import run_cases
from lab.recorder import Scenario
from lab.shop.topology import SERVICES
from lab.suite import plan_suite, record_suite

MAX_PHASE_SECONDS = 600

app = typer.Typer(help="Cause incidents in a small shop of real processes.", add_completion=False, no_args_is_help=True)


def _prepare_output_directory(path: Path | None) -> Path | None:
    if path is None:
        return None
    if path.exists() and any(path.iterdir()):
        raise typer.BadParameter(f"{path} is not empty")
    try:
        # Fail now rather than after minutes of recording.
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"cannot create {path}: {error.strerror}") from None
    return path


def _validate_service(name: str | None) -> str | None:
    if name is not None and name not in SERVICES:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(SERVICES)}")
    return name


def _validate_faults(names: list[str] | None) -> list[str] | None:
    if unknown_names := set(names or ()) - set(CASES):
        raise typer.BadParameter(f"{min(unknown_names)!r} is not one of {', '.join(CASES)}")
    return names


OutputDirectory = Annotated[
    Path,
    typer.Argument(
        metavar="FOLDER", file_okay=False, callback=_prepare_output_directory, help="A new or empty folder."
    ),
]
Seed = Annotated[int, typer.Option(help="Seeds every random choice. Timings still vary with the machine.")]


@app.command("record")
def record_incident(
    output_directory: OutputDirectory,
    fault: Annotated[Fault, typer.Option(help="What goes wrong.")],
    service: Annotated[str, typer.Option(callback=_validate_service, help="Where it goes wrong.")] = Scenario.service,
    strength: Annotated[float, typer.Option(min=0, max=1, help="From mild to severe.")] = Scenario.strength,
    innocent_change: Annotated[
        str | None, typer.Option(callback=_validate_service, help="A service that changes harmlessly just before.")
    ] = None,
    baseline_seconds: Annotated[float, typer.Option(min=1, max=MAX_PHASE_SECONDS)] = Scenario.baseline_seconds,
    fault_seconds: Annotated[float, typer.Option(min=1, max=MAX_PHASE_SECONDS)] = Scenario.fault_seconds,
    seed: Seed = Scenario.seed,
) -> None:
    """Record one incident folder."""
    if innocent_change == service:
        raise typer.BadParameter("must differ from --service", param_hint="--innocent-change")
    scenario = Scenario(fault, service, strength, innocent_change, baseline_seconds, fault_seconds, seed=seed)
    write_incident_directory(asyncio.run(recorder.record_scenario(scenario)), output_directory)
    typer.echo(f"Recorded {output_directory}")


@app.command("suite")
def record_labelled_suite(
    output_directory: OutputDirectory,
    per_fault: Annotated[int, typer.Option(min=1, help="Cases for each fault.")] = 3,
    seed: Seed = 0,
) -> None:
    """Record a labelled suite: cases/<id>/ and labels.csv."""
    cases = plan_suite(seed, per_fault)
    for case_number, case in enumerate(record_suite(cases, output_directory), start=1):
        typer.echo(f"Recorded {case} ({case_number} of {len(cases)})")


@app.command("live")
def run_live_cases(
    fault: Annotated[
        list[str] | None, typer.Option(callback=_validate_faults, help="Only this one. May be repeated.")
    ] = None,
    keep: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, callback=_prepare_output_directory, help="A new folder for logs, settings and verdicts."
        ),
    ] = None,
) -> None:
    """Inject faults under real monitoring, and judge the verdicts that their alerts lead to."""
    outcomes: list[CaseOutcome] = []
    typer.echo("Starting the servers. The first run also fetches them.", err=True)
    with nullcontext(keep) if keep else TemporaryDirectory() as output_directory:
        for outcome in run_cases([CASES[name] for name in fault or CASES], Path(output_directory).absolute()):
            typer.echo(format_row(outcome) if outcomes else f"{TABLE_HEADER}\n{format_row(outcome)}")
            outcomes.append(outcome)
    typer.echo(format_summary(outcomes))
    raise typer.Exit(0 if has_passed(outcomes) else 1)


if __name__ == "__main__":
    app(prog_name="python -m lab")
