"""`tabdeep train`"""

from collections.abc import Sequence
from typing import Any

from tabdeep.cli.flags import Parser
from tabdeep.config import ALGORITHM_REGISTRY, list_settings_classes, load_settings
from tabdeep.training.run_spec import make_run_spec
from tabdeep.utils.imports import optimize_imports

DESCRIPTION = f"""\
Train an agent, evaluate it, and write the results to a run directory.

Algorithms: {", ".join(ALGORITHM_REGISTRY)}.

Settings come from the preset for the task and algorithm, then from --config, then from flags.
Add --algo (and --env) to --help to see only that algorithm's settings, with the preset's values."""
EXAMPLES = """\
examples:
  tabdeep train --algo ppo --num-envs 16
  tabdeep train --algo qlearning --env mountaincar --bins 40
  tabdeep train --resume runs/NAME --frames 2e6"""


def run(arguments: Sequence[str]) -> None:
    parser = Parser("train", DESCRIPTION, EXAMPLES)
    parser.add_argument("--config", metavar="FILE", help="settings in YAML, such as a config.yaml")
    parser.add_output_options("the run directory; a new one in runs/ if unset")
    parser.add_argument("--resume", metavar="DIR", help="continue a stopped run")
    parser.add_argument(
        "--allow-code-changes",
        action="store_true",
        help="resume although your environment's or algorithm's source was edited",
    )
    options, settings = parser.parse(arguments)
    if options.help:
        _print_help(parser, settings, options.config)
        return
    spec = make_run_spec(
        settings, options.config, options.out, options.resume, options.allow_code_changes
    )
    with optimize_imports():
        from tabdeep.api.train import run_training
    run_training(spec, options.quiet)


def _print_help(parser: Parser, overrides: dict[str, Any], config: str | None) -> None:
    if "algo" in overrides:
        settings = load_settings(overrides, config)
        parser.show_help([type(settings)], settings.model_dump(mode="json"))
    else:
        parser.show_help(list_settings_classes())
