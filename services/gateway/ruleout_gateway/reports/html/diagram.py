"""Lays out the service graph in three columns, callers above their callees, so that it reads on a phone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from ruleout.model.verdict import Result

MIDDLE_COLUMN, SIDE_COLUMNS = 1, (0, 2)
BOX_WIDTH, BOX_HEIGHT, GUTTER, ROW_GAP = 112, 38, 18, 30
MAX_LINE_LENGTH = 16

CallEdge = tuple[str, str]
Cell = tuple[int, int]
"""Row and column."""


@dataclass(frozen=True)
class Box:
    name: str
    lines: tuple[str, ...]
    role: str
    alerted: bool
    x: int
    y: int


@dataclass(frozen=True)
class Arrow:
    path: str
    causal: bool


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    arrows: list[Arrow]
    height: int
    width: int = 3 * BOX_WIDTH + 2 * GUTTER
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def build_diagram(result: Result) -> Diagram | None:
    if not result.calls:
        return None
    top_hypothesis = result.top_hypothesis
    chain = top_hypothesis.chain[::-1] if top_hypothesis else ()
    cells, causal_edges = _assign_cells(result.calls, chain), set(pairwise(chain))
    roles = dict.fromkeys(result.where.affected, "affected") | (
        {top_hypothesis.component: "cause"} if top_hypothesis else {}
    )
    boxes = [
        Box(name, _wrap_label(name), roles.get(name, "other"), name == result.incident.service, *_get_top_left(cell))
        for name, cell in cells.items()
    ]
    occupied_cells = set(cells.values())
    arrows = [
        Arrow(_build_arrow_path(cells[caller], cells[callee], occupied_cells), (caller, callee) in causal_edges)
        for caller, callee in result.calls
    ]
    return Diagram(boxes, sorted(arrows, key=lambda shape: shape.causal), max(shape.y for shape in boxes) + BOX_HEIGHT)


def _assign_cells(calls: Sequence[CallEdge], chain: Sequence[str]) -> dict[str, Cell]:
    callers: dict[str, list[str]] = {name: [] for call in calls for name in call}
    for caller, callee in calls:
        callers[callee].append(caller)
    cells: dict[str, Cell] = {}
    while unassigned_names := [name for name in callers if name not in cells]:
        # In a cycle every component has an unassigned caller, so take the one with the fewest.
        name = min(
            unassigned_names,
            key=lambda candidate: (sum(caller not in cells for caller in callers[candidate]), candidate not in chain),
        )
        caller_cells = [cells[caller] for caller in callers[name] if caller in cells]
        first_row, caller_column = max(((row + 1, column) for row, column in caller_cells), default=(0, MIDDLE_COLUMN))
        # Reserve the middle column while the causal path is partly assigned, so that the path is straight.
        is_middle_reserved = any(component in cells for component in chain) and not all(
            component in cells for component in chain
        )
        preferred_columns = sorted(
            SIDE_COLUMNS if is_middle_reserved else (MIDDLE_COLUMN, *SIDE_COLUMNS),
            key=lambda column: abs(column - caller_column),
        )
        columns, occupied_cells = [MIDDLE_COLUMN] if name in chain else preferred_columns, set(cells.values())
        cells[name] = next(
            (row, column) for row in count(first_row) for column in columns if (row, column) not in occupied_cells
        )
    return cells


def _get_top_left(cell: Cell) -> tuple[int, int]:
    return cell[1] * (BOX_WIDTH + GUTTER), cell[0] * (BOX_HEIGHT + ROW_GAP)


def _build_arrow_path(start: Cell, end: Cell, occupied_cells: set[Cell]) -> str:
    """Return the SVG path from `start` to `end`. If a box is in the way, it uses the gutter beside the end column."""
    (x0, y0), (x1, y1), bend = _get_top_left(start), _get_top_left(end), ROW_GAP // 2
    direction = (end[1] > start[1]) - (end[1] < start[1])
    x0, y0, x1 = x0 + BOX_WIDTH // 2 + direction * BOX_WIDTH // 5, y0 + BOX_HEIGHT, x1 + BOX_WIDTH // 2
    if end[0] > start[0] and not any((row, end[1]) in occupied_cells for row in range(start[0] + 1, end[0])):
        return f"M{x0} {y0}c0 {bend} {x1 - x0} {bend - 8} {x1 - x0} {ROW_GAP - 7}V{y1}"
    side = -direction or (-1 if end[1] > MIDDLE_COLUMN else 1)
    gutter, entry = x1 + side * (BOX_WIDTH + GUTTER) // 2, x1 + side * BOX_WIDTH // 4
    return (
        f"M{x0} {y0}C{x0} {y0 + bend} {gutter} {y0 + bend - 8} {gutter} {y0 + ROW_GAP - 4}V{y1 - ROW_GAP + 4}"
        f"C{gutter} {y1 - bend} {entry} {y1 - bend - 4} {entry} {y1 - 6}V{y1}"
    )


def _wrap_label(name: str) -> tuple[str, ...]:
    """Wrap `name` into at most two lines. A longer name keeps its start and end, where names usually differ."""
    if len(name) <= MAX_LINE_LENGTH:
        return (name,)
    break_offsets = [match.end() for match in re.finditer(r"[\W_]+", name[:MAX_LINE_LENGTH])]
    split_offset = next(
        (offset for offset in reversed(break_offsets) if len(name) - offset <= MAX_LINE_LENGTH), MAX_LINE_LENGTH
    )
    remainder = name[split_offset:]
    if len(remainder) > MAX_LINE_LENGTH:
        remainder = f"…{remainder[1 - MAX_LINE_LENGTH :]}"
    return name[:split_offset], remainder
