import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabdeep.utils.shell import format_command


@given(st.lists(st.text("a '\"$`\\;\n*")))
def test_format_command_round_trips_through_a_posix_parser(arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "linux")
        command = format_command(arguments)
    assert shlex.split(command) == arguments


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (r"C:\runs\a-1", r"C:\runs\a-1"),
        (r"C:\my runs\a", r'"C:\my runs\a"'),
        ("my runs\\", r'"my runs\\"'),
        ("a&b", '"a&b"'),
        ('{"size": 6}', '"{""size"": 6}"'),
        ("%PATH%", '^%"PATH"^%'),
        ("", '""'),
    ],
)
def test_format_command_quotes_for_cmd_on_windows(argument, expected):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = format_command(["tabdeep", argument])
    assert command == f"tabdeep {expected}"
