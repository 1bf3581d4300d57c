"""Open the input or output of a backup: a file, or a standard stream if the path is `-`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp
from typing import BinaryIO

from ruleout.errors import InputError

STDIO_PATH = Path("-")


@contextmanager
def open_input(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """Open `path` for reading, and yield the stream and its display name."""
    if path == STDIO_PATH:
        if sys.stdin.isatty():
            raise InputError("standard input is a terminal; use `docker compose exec -T` or `kubectl exec -i`")
        yield sys.stdin.buffer, "standard input"
        return
    with _translate_os_errors(path):
        file = path.open("rb")
    with file:
        yield file, str(path)


@contextmanager
def open_output(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Open `path` for writing. A file is renamed into place after fsync, and is readable only by its owner."""
    if path == STDIO_PATH:
        if sys.stdout.isatty():
            raise InputError("standard output is a terminal; redirect it, and use `exec -T` or leave out `exec -t`")
        with _translate_os_errors("standard output"), os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            yield pipe
        return
    with _translate_os_errors(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file; name one, or give - for standard output")
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError
        descriptor, temporary_path = mkstemp(prefix=".ruleout-backup-", suffix=".part", dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            if not overwrite:
                path.touch(mode=0o600, exist_ok=False)  # another backup may have created `path` since the check
            Path(temporary_path).replace(path)
        finally:
            Path(temporary_path).unlink(missing_ok=True)
    _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    with suppress(OSError):  # some file systems cannot fsync a directory
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _translate_os_errors(name: object) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(f"{name} exists; choose another name, or pass --force") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
