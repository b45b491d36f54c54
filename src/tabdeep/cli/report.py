"""`tabdeep report`"""

from collections.abc import Sequence
from pathlib import Path

from tabdeep.cli.flags import Parser
from tabdeep.errors import InputError
from tabdeep.utils.run_files import MANIFEST_FILE

DESCRIPTION = (
    "Build report.html, report.md and results.csv from the runs in or below some directories."
)
EXAMPLES = """\
examples:
  tabdeep report runs/STUDY
  tabdeep report runs/FIRST runs/SECOND --out both"""


def run(arguments: Sequence[str]) -> None:
    parser = Parser("report", DESCRIPTION, EXAMPLES)
    parser.add_argument(
        "directories", nargs="*", metavar="DIR", help="run directories or study directories"
    )
    parser.add_output_options("if unset, a single study's directory, or else report/")
    options = parser.parse_intermixed_args(arguments)
    if options.help:
        parser.print_help()
        return
    if not options.directories:
        raise InputError("Give at least one directory of runs.")
    from tabdeep.report import build_report

    directories = [Path(directory).expanduser() for directory in options.directories]
    is_single_study = len(directories) == 1 and (directories[0] / MANIFEST_FILE).is_file()
    default_directory = directories[0] if is_single_study else "report"
    report = build_report(directories, Path(options.out or default_directory).expanduser())
    if not options.quiet:
        print(report)
