from pathlib import Path

import pytest

from tabdeep import InputError
from tabdeep.config import TaskSettings, validate_settings
from tabdeep.config.grid_map import parse_grid_map


def load_map(content):
    Path("map.txt").write_bytes(content)
    return validate_settings(TaskSettings, {"grid_map": "map.txt"}).grid_map


@pytest.mark.parametrize(
    "content",
    [
        b"2.#\n.S1",
        b"\xef\xbb\xbf2.#\r\n.S1\r\n",
        b"2.#\r.S1\r",
        b"\n \n2.#  \n.S1\t\n\n  \n",
    ],
)
def test_saved_variants_give_same_map(content):
    text = load_map(content)
    is_wall, start, goals = parse_grid_map(text)
    assert text == "2.#\n.S1\n"
    assert (is_wall.tolist(), start, goals) == ([[0, 0, 1], [0, 0, 0]], (1, 1), [(1, 2), (0, 0)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\nS..\n.G\n", "line 3, column 3: this row has 2 cells, and the first row has 3"),
        (b"S.\n\n.G\n", "line 2, column 1: this row has 0 cells"),
        (b"S..\n. G\n", "line 2, column 2: unknown character ' '"),
        (b"S#.\n#.G\n", "line 2, column 3: goal G cannot be reached"),
        (b"SG\n.S\n", "line 2, column 2: S appears twice"),
        (b"S1\n3.\n", "line 2, column 1: there is a goal 3, but no goal 2"),
        (b"S1G\n", "line 1, column 3: G is for a single goal"),
        (b"S..\n", "at least one goal"),
        (b"", "needs a start"),
        (b"SG" + b"." * 255, "at most 256 rows and columns"),
        ("SG\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_map_is_rejected_with_position(content, message):
    with pytest.raises(InputError, match=f"grid_map: .*{message}.*map.txt"):
        load_map(content)


def test_missing_file_is_named():
    with pytest.raises(InputError, match=r"cannot read the file.*missing\.txt"):
        validate_settings(TaskSettings, {"grid_map": Path("missing.txt")})
