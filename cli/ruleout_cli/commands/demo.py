"""`ruleout demo`."""

import asyncio
import threading
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from ruleout.config.gateway import ApiSettings
from ruleout.config.settings import Settings, load_settings
from ruleout_cli.bootstrap.container import Container
from ruleout_cli.bootstrap.server import build_process_config, run_until_signalled
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY, investigate_incidents
from ruleout_cli.commands.options import DEFAULT_PORT, FormatOption, OutputFormat
from ruleout_gateway.auth.tokens import ADMIN_TOKEN_NAME, load_declared_tokens
from ruleout_gateway.transports.base.page_paths import HOME_PATH, SIGN_IN_PATH


def run_demo(
    output_format: FormatOption = OutputFormat.TEXT,
    serve: Annotated[bool, typer.Option("--serve", help="Open the investigation's page in a browser.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For --serve.")] = DEFAULT_PORT,
) -> None:
    """Investigate a recorded incident of a small shop."""
    if serve:
        _serve_demo(port)
    else:
        investigate_incidents([DEMO_DIRECTORY], output_format)


def _serve_demo(port: int) -> None:
    """Run a server on `port` with the demo incident, and print a sign-in link."""
    # With a real server's settings, the demo would join its cluster, send notifications and purge its data.
    user_settings = load_settings()
    settings = Settings.model_construct(
        data=user_settings.data / "demo", api_token=user_settings.api_token, api=ApiSettings(grpc_port=0)
    )

    async def open_demo_page(container: Container) -> None:
        result = await LocalClient(container).investigate_path(DEMO_DIRECTORY)
        if any(task.done() for task in container.background_tasks):
            return  # Another process owns the port, and must not receive the link.
        token = load_declared_tokens(settings)[ADMIN_TOKEN_NAME].token.get_secret_value()
        query = {
            "ticket": await container.application.sessions.create_ticket(token),
            "then": f"{HOME_PATH}/{result.id}",
        }
        link = f"http://{settings.api.host}:{port}{SIGN_IN_PATH}?{urlencode(query, safe='/')}"
        print(f"This link signs you in, once. Stop with Ctrl+C.\n{link}", flush=True)
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    asyncio.run(run_until_signalled(settings, build_process_config(settings, (), (), port), open_demo_page))
