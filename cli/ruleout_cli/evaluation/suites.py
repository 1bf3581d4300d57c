"""Reads a suite of labelled incidents: `labels.csv` beside `cases/<case>/`."""

import csv
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from ruleout.errors import InputError
from ruleout.model.label import Label
from ruleout.model.mechanisms import MechanismId
from ruleout_gateway.formats.file_io import read_text

REQUIRED_COLUMNS = {"case", "component"}
_MECHANISMS_BY_ID = {mechanism.value: mechanism for mechanism in MechanismId}


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[tuple[Label, Path]]


def read_suite(suite_directory: Path) -> Suite:
    labels_path, cases_directory = suite_directory / "labels.csv", suite_directory / "cases"
    case_names = {path.name for path in cases_directory.glob("*")}
    labels: dict[str, Label] = {}
    for line_number, row in _read_rows(labels_path):
        case = row["case"]
        if case not in case_names:
            raise InputError(f"{labels_path}, line {line_number}: there is no case {case!r} in {cases_directory}")
        names = [name for part in row.get("mechanisms", "").lower().split("|") if (name := part.strip())]
        if unknown_names := [name for name in names if name not in _MECHANISMS_BY_ID]:
            raise InputError(f"{labels_path}, line {line_number}: {unknown_names[0]!r} is not a mechanism's id")
        mechanisms = tuple(_MECHANISMS_BY_ID[name] for name in names)
        fault = row.get("fault") or "|".join(names) or "unnamed"
        label = Label(case=case, component=row.get("component") or None, fault=fault, mechanisms=mechanisms)
        if labels.setdefault(case, label) != label:
            raise InputError(f"{labels_path}, line {line_number}: case {case!r} already has another label")
    if not labels:
        raise InputError(f"{labels_path}: no case is labelled")
    return Suite(suite_directory.resolve().name, [(label, cases_directory / case) for case, label in labels.items()])


def _read_rows(labels_path: Path) -> list[tuple[int, dict[str, str]]]:
    """Return the data rows with their line numbers, using the first separator that yields a valid header."""
    text = read_text(labels_path)
    for separator in ",;\t|":
        reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{labels_path}, line {reader.line_num}: {error}") from error
        for header_index, (_, cells) in enumerate(rows):
            if REQUIRED_COLUMNS.issubset(header := [cell.lower() for cell in cells]):
                body = [
                    (line_number, row + [""] * len(header))
                    for line_number, row in rows[header_index + 1 :]
                    if any(row) and row != cells
                ]
                return [(line_number, dict(zip(header, row, strict=False))) for line_number, row in body]
    raise InputError(f"{labels_path}: found no header with the columns 'case' and 'component'")
