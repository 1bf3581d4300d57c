"""`ruleout calibrate`."""

from typing import Annotated

import typer

from ruleout.errors import InputError
from ruleout_cli.commands.runner import run_locally


def calibrate_weights(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Compare, and keep nothing.")] = False,
    history: Annotated[bool, typer.Option("--history", help="List the versions of the weights.")] = False,
    restore: Annotated[
        int | None, typer.Option(min=0, metavar="VERSION", help="Go back to a version; 0 is the shipped weights.")
    ] = None,
) -> None:
    """Refit the scorer to your confirmed incidents, and keep the result if it wins on cases left out."""
    if dry_run + history + (restore is not None) > 1:
        raise InputError("give only one of --dry-run, --history and --restore")

    if history:
        for stored in run_locally(lambda client: client.application.calibration.list_versions(client.principal)):
            print(f"{stored.version:4}  {stored.created_at:%F %R}  {stored.note}")
        print("   0  as shipped")
    elif restore is not None:
        _print_active_version(
            run_locally(lambda client: client.application.calibration.restore_version(client.principal, restore))
        )
    else:
        _fit_weights(dry_run)


def _fit_weights(dry_run: bool) -> None:
    fitted, version = run_locally(
        lambda client: client.application.calibration.calibrate_weights(client.principal, dry_run=dry_run)
    )
    print(f"{fitted.summary}.")
    if version is not None:
        _print_active_version(version)
    elif fitted.is_improvement:
        print("It wins, and would be kept.")
    else:
        print("That is no clear gain, so the weights stay as they are.")


def _print_active_version(version: int) -> None:
    print(f"Version {version} is now in force.")
