"""`tabdeep evaluate`"""

from collections.abc import Sequence

from tabdeep.cli.flags import Parser
from tabdeep.config import validate_settings
from tabdeep.config.evaluation import EvaluationSettings
from tabdeep.errors import InputError
from tabdeep.utils.imports import optimize_imports

DESCRIPTION = "Evaluate a saved agent. With no options this repeats the run's own final evaluation."
EXAMPLES = """\
examples:
  tabdeep evaluate --checkpoint runs/NAME
  tabdeep evaluate --checkpoint runs/NAME/best.safetensors --episodes 1e5 --seed 1 --out scores
  tabdeep evaluate --checkpoint runs/NAME --obstacles 15
  tabdeep evaluate --checkpoint runs/NAME --render
  tabdeep evaluate --checkpoint runs/NAME --video agent.mp4 --show-episodes 5"""


def run(arguments: Sequence[str]) -> None:
    parser = Parser("evaluate", DESCRIPTION, EXAMPLES)
    parser.add_argument("--checkpoint", metavar="PATH", help="a file or a run directory")
    parser.add_output_options("where to write eval.csv and eval.json")
    options, settings = parser.parse(arguments)
    if options.help:
        parser.show_help([EvaluationSettings])
        return
    validate_settings(EvaluationSettings, settings)
    if not options.checkpoint:
        raise InputError("Give --checkpoint: a .safetensors file or a run directory.")
    with optimize_imports():
        from tabdeep.api.evaluate import evaluate
    evaluate(options.checkpoint, out=options.out, quiet=options.quiet, **settings)
