"""`tabdeep solve`"""

from collections.abc import Sequence

from tabdeep.cli.flags import Parser
from tabdeep.config import TaskSettings, merge_settings, validate_settings
from tabdeep.config.task_registry import TASK_REGISTRY
from tabdeep.errors import InputError

DESCRIPTION = "Print the best mean return that any policy can get within the task's step limit."
EXAMPLES = """\
examples:
  tabdeep solve --env Taxi-v4
  tabdeep solve --env FrozenLake-v1 --max-steps 1000
  tabdeep solve --env gridworld --grid-size 20"""
METHODS = {
    "exact": "backward induction on the task's transition model",
    "numerical": "planned on a fine grid, and then played under the task's dynamics",
    "upper bound": "the shortest route with no collision, which no policy can beat",
}


def run(arguments: Sequence[str]) -> None:
    parser = Parser("solve", DESCRIPTION, EXAMPLES)
    options, values = parser.parse(arguments)
    if options.help:
        parser.show_help([TaskSettings])
        return
    settings = validate_settings(TaskSettings, merge_settings(values))
    from tabdeep.envs.registration import make_task
    from tabdeep.evaluation.optimal_return import compute_optimal_return

    task = make_task(settings)
    max_steps = settings.eval_max_steps or settings.max_steps or task.max_steps
    optimum = compute_optimal_return(task, max_steps)
    if optimum is None:
        raise InputError(
            f"{task.name} has no model to solve, or none that holds under these settings. "
            f"These have one: {', '.join(TASK_REGISTRY)}, and Gymnasium's toy-text tasks."
        )
    print(f"Best possible mean return on {task.name}: {optimum.value:.6g} ({optimum.kind})")
    print(f"Within {max_steps:,} steps; {METHODS[optimum.kind]}.")
