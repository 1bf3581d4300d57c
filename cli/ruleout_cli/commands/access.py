"""`ruleout token` and `ruleout audit`."""

from typing import Annotated

import typer
from pydantic import ValidationError

from ruleout.errors import InputError
from ruleout.model.role import Role
from ruleout_cli.commands.options import JsonOption
from ruleout_cli.commands.runner import run_with_client
from ruleout_gateway.auth.errors import format_validation_error
from ruleout_gateway.auth.tokens import NewToken
from ruleout_gateway.reports.message_text import sanitize_text

TokenName = Annotated[str, typer.Argument(help="Who or what holds the token. The audit log shows this name.")]

token_app = typer.Typer(
    help="Create, list and revoke the server's tokens.", no_args_is_help=True, rich_markup_mode=None
)


@token_app.command("create")
def create_token(
    name: TokenName,
    role: Annotated[Role, typer.Option(case_sensitive=False, help="What the token may do.")],
    services: Annotated[
        list[str] | None, typer.Option("--service", help="Limit it to this service; may be repeated.")
    ] = None,
    days: Annotated[float | None, typer.Option(help="How long it lasts. Default: until it is revoked.")] = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    try:
        request = NewToken(name=name, role=role, services=tuple(services or ()), days=days)
    except ValidationError as error:
        raise InputError(format_validation_error(error.errors())) from None
    print(run_with_client(lambda client: client.create_token(request)).token)


@token_app.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List the tokens, without their secrets."""
    for token in run_with_client(lambda client: client.list_tokens()):
        expiry = f"until {token.expires_at:%Y-%m-%d %H:%M} UTC" if token.expires_at else ""
        _print_line(
            token.model_dump_json() if as_json else f"{token.name:24} {token.role:10} {token.service_scope}  {expiry}"
        )


@token_app.command("revoke")
def revoke_token(name: TokenName) -> None:
    """End a token."""
    run_with_client(lambda client: client.revoke_token(name))


def show_audit_log(
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many entries to show.")] = 50,
    actor: Annotated[str | None, typer.Option(help="Only what this token's holder did.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show who did what, the newest first."""
    for entry in run_with_client(lambda client: client.list_audit_entries(limit, actor)):
        fields = filter(None, (entry.action, entry.target, entry.detail))
        line = f"{entry.at:%Y-%m-%d %H:%M:%S}  {entry.actor} ({entry.origin})  {'' if entry.allowed else 'REFUSED '}"
        _print_line(entry.model_dump_json(ensure_ascii=True) if as_json else line + "  ".join(fields))


def _print_line(line: str) -> None:
    print(sanitize_text(line).rstrip())
