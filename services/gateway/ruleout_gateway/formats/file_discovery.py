"""List an incident's files and isolate errors per file. This module imports no parser and no polars."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ruleout.errors import InputError
from ruleout.redaction import redact
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.incident_data import InputProblem
from ruleout_gateway.formats.input_file import FileError, InputFile
from ruleout_gateway.formats.message_text import sanitize_line

_MAX_PROBLEM_LENGTH = 400

ExceptionTypes = tuple[type[BaseException], ...]


def list_input_files(path: Path, problems: list[InputProblem]) -> tuple[list[InputFile], bool]:
    """Return the files under `path`, and whether `path` is itself a single file. Raise `InputError` on failure."""
    try:
        path.stat()
        if not path.is_dir():
            return [InputFile(path, path.name)], True
        input_files = []
        for file_path in _walk_directory(path, path, problems, {path.resolve(), *path.resolve().parents}):
            input_files.append(InputFile(file_path, file_path.relative_to(path).as_posix()))
            limits.check_count(len(input_files), limits.MAX_FILE_COUNT, "files")
        if len({input_file.path.parent for input_file in input_files if is_incident_file(input_file)}) > 1:
            raise FileError("holds several incidents; give each of their folders as a path of its own")
        return input_files, False
    except FileNotFoundError:
        message = "no such file or folder"
    except OSError as error:
        message = f"cannot be read: {error.strerror}"
    except (FileError, ValueError) as error:
        message = str(error)
    raise InputError(sanitize_line(f"{path}: {message}"))


def _walk_directory(directory: Path, root: Path, problems: list[InputProblem], visited: set[Path]) -> Iterator[Path]:
    """Yield the files under `directory`.

    Follow symlinks, but not into `visited`, since a log would be counted twice.
    """
    limits.check_count(len(directory.parts) - len(root.parts), limits.MAX_DIRECTORY_DEPTH, "levels of folders")
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith((".", "~$", "__")):
            continue
        if not entry.is_dir():
            yield entry
        elif (resolved_path := entry.resolve()) not in visited:
            visited.add(resolved_path)
            with collect_problems(InputFile(entry, entry.relative_to(root).as_posix()), problems):
                yield from _walk_directory(entry, root, problems, visited)


@contextmanager
def collect_problems(
    input_file: InputFile, problems: list[InputProblem], exception_types: ExceptionTypes = (Exception,)
) -> Iterator[None]:
    """Append the errors and warnings of `input_file` to `problems`, so that the other files are still read."""
    message = None
    try:
        yield
    except FileError as error:
        message = str(error)
    except RecursionError:
        message = f"has more than the limit of {limits.MAX_NESTING_DEPTH} levels of nesting"
    except OSError as error:
        message = f"cannot be read: {error.strerror or error}"
    except exception_types as error:  # a parser failure must not abort the run
        message = "cannot be read: " + redact(str(error) or type(error).__name__).partition("\n")[0]
    for problem in [InputProblem(None, message)] if message else input_file.problems:
        kind = problem.kind or input_file.kind or input_file.kind_from_name
        problems.append(InputProblem(kind, sanitize_line(f"{input_file.name}: {problem.text[:_MAX_PROBLEM_LENGTH]}")))


def is_incident_file(input_file: InputFile) -> bool:
    return input_file.path.name.lower() in ("incident.json", "incident.json.gz")
