import os
import subprocess
import sys

import pytest

from ruleout_cli.main import COMMANDS, app, load_command


@pytest.mark.parametrize("name", COMMANDS)
def test_listed_summary_matches_command_help(name):
    assert app.commands[name].get_short_help_str(200) == load_command(name).get_short_help_str(200)


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"pydantic", "ruleout_cli.commands"}),
        (["list"], {"polars", "numpy", "fastapi", "httpx2", "opentelemetry"}),
        (["token", "list"], {"polars", "numpy", "fastapi", "httpx2", "rich"}),
    ],
)
def test_command_imports_only_what_it_needs(arguments, forbidden_modules, tmp_path):
    script = "import sys; from ruleout_cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    environment = os.environ | {"RULEOUT_DATA": str(tmp_path)}

    output = subprocess.check_output([sys.executable, "-c", script, *arguments], env=environment, text=True)

    assert forbidden_modules.isdisjoint(output.splitlines()[-1].split())
