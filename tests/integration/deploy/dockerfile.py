"""Parses the subset of Dockerfile syntax that the project's Dockerfile uses."""

import json
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[3]


def parse_stages():
    """Return the build stages, each as a list of (instruction, text)."""
    stages = []
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            instruction, text = line.split(maxsplit=1)
            if instruction == "FROM":
                stages.append([])
            stages[-1].append((instruction, text))
    return stages


def parse_variables(text):
    return dict(assignment.split("=", 1) for assignment in shlex.split(text))


FINAL_STAGE = dict(parse_stages()[-1])
ENTRYPOINT, ENVIRONMENT = json.loads(FINAL_STAGE["ENTRYPOINT"]), parse_variables(FINAL_STAGE["ENV"])
