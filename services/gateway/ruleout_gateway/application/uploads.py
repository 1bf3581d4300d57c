"""Parse an uploaded incident in the same way as an incident directory."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ruleout.errors import InputError
from ruleout.redaction import redact
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.incident_data import IncidentData
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.formats.input_file import quote_value

_DEFAULT_INCIDENT_NAME = "upload"


@dataclass(frozen=True)
class UploadedFile:
    name: str
    """The path relative to the incident directory, such as `logs/cart.log`."""
    content: BinaryIO


def read_upload(files: Sequence[UploadedFile], reference_time: datetime | None = None) -> tuple[str, IncidentData]:
    """Return a name for the incident and its data. The unredacted `files` are on disk only during this call."""
    with TemporaryDirectory(prefix="ruleout-") as temporary_directory:
        root_directory = Path(temporary_directory, _DEFAULT_INCIDENT_NAME)
        root_directory.mkdir()
        for file in files:
            _write_file(root_directory, file)
        entries = list(root_directory.iterdir())
        path = entries[0] if len(entries) == 1 else root_directory
        try:
            return redact(path.name), read_incident(path, reference_time)
        except InputError as error:
            raise InputError(str(error).replace(f"{path.parent}{os.sep}", "")) from None


def _write_file(root_directory: Path, file: UploadedFile) -> None:
    relative_path = PurePosixPath(file.name.replace("\\", "/"))
    if (
        relative_path.is_absolute()
        or ".." in relative_path.parts
        or not 0 < len(relative_path.parts) <= limits.MAX_DIRECTORY_DEPTH + 2
    ):
        raise InputError(f"{quote_value(file.name)} is not a path inside the incident's folder")
    try:
        (root_directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        with (root_directory / relative_path).open("xb") as output_file:
            shutil.copyfileobj(file.content, output_file)
    except FileExistsError:
        raise InputError(
            f"{quote_value(file.name)} was sent twice; send each file under its path in the folder"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{quote_value(file.name)} cannot be saved: {getattr(error, 'strerror', error)}") from None
