"""`tabdeep tune`"""

from collections.abc import Sequence

from tabdeep.cli.flags import Parser
from tabdeep.study.search import SearchSettings
from tabdeep.study.tune import tune

DESCRIPTION = """\
Search for the settings that score best within a budget, and write them to best.yaml.

Every setting of `tabdeep train` is a flag here too, and one that you give is held fixed. The same
command and --out resume an interrupted search, and more --trials extend a finished one."""
EXAMPLES = """\
examples:
  tabdeep tune --algo dqn --env mountaincar --frames 1e5 --trials 30 --seeds 3 --out search
  tabdeep train --config search/best.yaml"""


def run(arguments: Sequence[str]) -> None:
    parser = Parser("tune", DESCRIPTION, EXAMPLES)
    parser.add_argument("--config", metavar="FILE", help="settings to start from, in YAML")
    parser.add_argument("--space", metavar="FILE", help="choices and ranges to search, in YAML")
    parser.add_output_options("output directory; a new one in runs/ if unset")
    options, settings = parser.parse(arguments)
    if options.help:
        parser.show_help([SearchSettings])
        return
    tune(
        config=options.config, space=options.space, out=options.out, quiet=options.quiet, **settings
    )
