"""`tabdeep compare`"""

import textwrap
from collections.abc import Sequence

from tabdeep.cli.flags import Parser
from tabdeep.errors import InputError, RunError
from tabdeep.study.compare import ExecutorSettings, compare
from tabdeep.study.spec import RunOverrides, StudySpec, list_shipped_studies

DESCRIPTION = """\
Train several algorithms on several seeds, evaluate them identically, and compare them.

tabdeep compare [STUDY] [options], where STUDY is a YAML file or one of:
  {shipped}

Every setting of `tabdeep train` is a flag here too, and several values vary it. By default
it compares qlearning, dqn and ppo on gridworld. The same command and --out resume a study."""
EXAMPLES = """\
examples:
  tabdeep compare --env gridworld mountaincar --algo qlearning dqn ppo --seeds 100 101 102 --out DIR
  tabdeep compare --env my_maze.py:MyMaze
  tabdeep compare --env mountaincar --algo sarsa dqn ppo --model table tiles mlp
  tabdeep compare --preset frugal --frames 1e4 1e5 1e6
  tabdeep compare --env mountaincar --algo qlearning dqn --bins 20 80
  tabdeep compare cliff --seeds 10"""


def run(arguments: Sequence[str]) -> None:
    shipped = textwrap.fill(
        ", ".join(list_shipped_studies()), 90, subsequent_indent="  ", break_on_hyphens=False
    )
    parser = Parser("compare", DESCRIPTION.format(shipped=shipped), EXAMPLES)
    parser.add_argument("--config", "--study", metavar="STUDY", help="the same as a leading STUDY")
    parser.add_output_options("output directory; a new one in runs/ if unset")
    # Only the first argument can be the study: any later one is a flag's value.
    has_study = bool(arguments) and not arguments[0].startswith("-")
    options, settings = parser.parse(arguments[has_study:])
    if options.help:
        parser.show_help([StudySpec, RunOverrides, ExecutorSettings])
        return
    if has_study and options.config:
        raise InputError(f"Give one study, and not both {arguments[0]} and {options.config}.")
    study = arguments[0] if has_study else options.config
    report = compare(study, out=options.out, quiet=options.quiet, **settings)
    if report.failed:
        raise RunError(
            f"{len(report.failed)} of {len(report.rows)} runs failed; {report.html} says why."
        )
