"""Expand glob patterns to logs, each with its rotated files."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ruleout_gateway.formats.limits import MAX_FILE_COUNT
from ruleout_gateway.sources.base.errors import SourceError

MAX_CLOCK_SKEW = timedelta(minutes=5)
_ROTATION_SUFFIX_PATTERN = re.compile(r"(?:[.-][0-9][0-9_-]*)?(?:\.(?:gz|bz2|xz|zst))?$")

Failures = list[tuple[str, SourceError]]


class LogFile(NamedTuple):
    path: Path
    modified_at: datetime


def convert_os_error(error: OSError) -> SourceError:
    return SourceError(error.strerror or type(error).__name__, 403 if isinstance(error, PermissionError) else None)


def find_log_files(patterns: Sequence[str], start: datetime) -> tuple[dict[str, list[LogFile]], Failures]:
    """Return the files of each log that were modified since `start`, newest first, and what could not be listed."""
    failures: Failures = []
    paths = {path for pattern in patterns for path in _expand_pattern(pattern, failures)}
    files_by_log: dict[str, list[LogFile]] = {}
    seen_inodes = set()
    for path in sorted(paths | set(_find_rotated_files(paths))):
        try:
            status = path.stat()
        except OSError as error:
            failures.append((str(path), convert_os_error(error)))
            continue
        inode, modified_at = (status.st_dev, status.st_ino), datetime.fromtimestamp(status.st_mtime, UTC)
        if stat.S_ISDIR(status.st_mode) or inode in seen_inodes:
            continue
        seen_inodes.add(inode)
        if not stat.S_ISREG(status.st_mode):
            failures.append((str(path), SourceError("it is not a regular file")))
        elif status.st_size and modified_at >= start - MAX_CLOCK_SKEW:
            files_by_log.setdefault(str(_strip_rotation_suffix(path)), []).append(LogFile(path, modified_at))
    for files in files_by_log.values():
        files.sort(key=lambda file: file.modified_at, reverse=True)
    return files_by_log, failures


def _expand_pattern(pattern: str, failures: Failures) -> list[Path]:
    """Return the matches of `pattern`. Append to `failures` what `glob` would skip silently."""
    failure_count = len(failures)
    for parent in Path(pattern).parents:
        failures += [
            (directory, SourceError("Permission denied", 403))
            for directory in _match_pattern(f"{parent}/")
            if not os.access(directory, os.X_OK | (os.R_OK if glob.has_magic(pattern[len(str(parent)) :]) else 0))
        ]
    matches = _match_pattern(pattern)
    if len(matches) == MAX_FILE_COUNT:
        failures.append((pattern, SourceError(f"it matches more than the limit of {MAX_FILE_COUNT:,} files")))
    paths = [path for path in map(Path, matches) if not os.path.isdir(path)]  # noqa: PTH112 - `Path.is_dir` may raise
    if not paths and len(failures) == failure_count:
        failures.append((pattern, SourceError("no file matches")))
    return paths


def _match_pattern(pattern: str) -> list[str]:
    return list(islice(glob.iglob(pattern, recursive=True), MAX_FILE_COUNT))  # noqa: PTH207


def _find_rotated_files(paths: set[Path]) -> Iterator[Path]:
    """Yield the files that are one of `paths` with a suffix of rotation, as `api.log.2.gz` is for `api.log`."""
    for directory in {path.parent for path in paths}:
        siblings = map(Path, _match_pattern(f"{glob.escape(str(directory))}/*"))
        yield from (sibling for sibling in siblings if _strip_rotation_suffix(sibling) in paths)


def _strip_rotation_suffix(path: Path) -> Path:
    return path.with_name(_ROTATION_SUFFIX_PATTERN.sub("", path.name, count=1) or path.name)
