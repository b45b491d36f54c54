import csv
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tabdeep.utils.csv_files import write_csv


@given(st.lists(st.lists(st.text('a=,"\r\nü'), min_size=2, max_size=2)))
def test_write_csv_preserves_rows_and_escapes_header(rows):
    write_csv(Path("table.csv"), ["=1+1", "a\r=2"], [*rows, ["x\r=3", "y"]])
    with Path("table.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1", "a\r'=2"], *rows, ["x\r=3", "y"]]
