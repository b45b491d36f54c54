"""Writing CSV files whose text a spreadsheet cannot evaluate as a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tabdeep.utils.files import write_atomically

# A spreadsheet that splits at semicolons or tabs ignores our quoting, so a cell can also begin
# after one of those or after a line break. Spreadsheets may strip leading whitespace and quotes.
CELL_START = r"(?:^|(?<=[;\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]))"
FORMULA_PREFIX = r'[\s"\x00\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]'  # ASCII or full-width
FORMULA_START = re.compile(rf"{CELL_START}(?={FORMULA_PREFIX})")


def escape_formula(cell: Any) -> Any:
    """Insert an apostrophe wherever a spreadsheet could begin to evaluate text as a formula."""
    return FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write UTF-8 with LF line endings. Callers apply `escape_formula` to user text in `rows`."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        # csv quotes a cell with a CR only if the line terminator has one, so convert afterwards.
        line_writer = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
        writer = csv.writer(line_writer, lineterminator="\r\n")
        writer.writerow(map(escape_formula, header))
        writer.writerows(rows)
