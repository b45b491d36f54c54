"""GridWorld's text map: reading the file, and parsing it with errors that give line and column."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from tabdeep.config import limits

WALL, FLOOR, START, SINGLE_GOAL = "#", ".", "S", "G"
GOAL_DIGITS = "123456789"

Cell = tuple[int, int]  # row and column, from 0


class GridLayout(NamedTuple):
    is_wall: np.ndarray  # [rows, columns]; includes floor that cannot be reached from the start
    start: Cell
    goals: list[Cell]


def parse_grid_map(text: str) -> GridLayout:
    """Parse a map, ignoring blank lines around it and whitespace at the end of each line.

    Raises:
        ValueError: The map is invalid. The message has the line and column, counted from 1.
    """
    lines = [line.rstrip() for line in text.rstrip().split("\n")]
    first_line = next((index for index, line in enumerate(lines) if line), 0)
    rows = lines[first_line:]
    if max(len(rows), len(rows[0])) > limits.MAX_GRID_SIZE:
        raise ValueError(f"a map may have at most {limits.MAX_GRID_SIZE} rows and columns")
    try:
        markers = _find_markers(rows)
        is_wall = np.array([[character == WALL for character in row] for row in rows])
        return _build_layout(is_wall, markers)
    except _CellError as error:
        (row, column), problem = error.args
        raise ValueError(f"line {first_line + row + 1}, column {column + 1}: {problem}") from None


class _CellError(Exception):
    """Its arguments are a cell and a description of the problem."""


def _find_markers(rows: list[str]) -> dict[str, Cell]:
    """Check every character, and return the cells of the start and the goals."""
    markers, width = {}, len(rows[0])
    for row, line in enumerate(rows):
        for column, character in enumerate(line):
            if character in markers:
                raise _CellError((row, column), f"{character} appears twice")
            if character in START + SINGLE_GOAL + GOAL_DIGITS:
                markers[character] = row, column
            elif character not in WALL + FLOOR:
                legend = "Use # for a wall, . for floor, S for the start, and G or 1 to 9 for goals"
                raise _CellError((row, column), f"unknown character {character!r}. {legend}")
        if len(line) != width:
            problem = f"this row has {len(line)} cells, and the first row has {width}"
            raise _CellError((row, min(len(line), width)), problem)
    return markers


def _build_layout(is_wall: np.ndarray, markers: dict[str, Cell]) -> GridLayout:
    from scipy.ndimage import label  # slow to import, and `--help` loads this module

    goals = {name: cell for name, cell in sorted(markers.items()) if name != START}
    if START not in markers or not goals:
        raise ValueError("a map needs a start, S, and at least one goal, G or 1")
    regions, _ = label(~is_wall)
    is_reachable = regions == regions[markers[START]]
    for index, (name, cell) in enumerate(goals.items()):
        if name == SINGLE_GOAL and len(goals) > 1:
            raise _CellError(cell, "G is for a single goal. Number several goals from 1")
        if name not in (SINGLE_GOAL, GOAL_DIGITS[index]):
            raise _CellError(cell, f"there is a goal {name}, but no goal {GOAL_DIGITS[index]}")
        if not is_reachable[cell]:
            raise _CellError(cell, f"goal {name} cannot be reached from the start")
    return GridLayout(~is_reachable, markers[START], list(goals.values()))


def load_grid_map(value: Any) -> str:
    """Return the normalised text of a map that is given as a path, or as text with a newline."""
    if not isinstance(value, str | PathLike):
        raise ValueError("should be the path of a text file")
    is_text = isinstance(value, str) and "\n" in value
    try:
        text = str(value) if is_text else _read_map_file(Path(value).expanduser())
        parse_grid_map(text)
    except ValueError as error:
        raise ValueError(f"should be a valid map ({error})") from None
    return "\n".join(text.split()) + "\n"


def _read_map_file(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text") from None
    if len(text) > limits.MAX_CONFIG_BYTES:
        raise ValueError(f"it has more than {limits.MAX_CONFIG_BYTES:,} characters")
    return text


# The setting holds the map's text, so that a stored run does not depend on the file.
GridMap = Annotated[str, BeforeValidator(load_grid_map)]
