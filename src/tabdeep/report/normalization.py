"""Making the settings that different releases stored for equal runs compare equal."""

from tabdeep.config import Settings
from tabdeep.config.algorithms import ALGORITHM_REGISTRY
from tabdeep.config.task_registry import COMPILED_GYMNASIUM_IDS
from tabdeep.report.grouping import group_by
from tabdeep.report.records import RunRecord

# Format 1 runs migrate to other values than the defaults. That changes nothing on these tasks,
# which have no action masks and are not probed.
ADAPTER_SETTINGS = ("action_mask", "probe_steps")
UNMASKED_TASKS = ("gridworld", "mountaincar", "cliffwalking")
# Format 1 has no `model`, but has a setting that identifies it, also in a user's algorithm.
FORMAT_1_MODELS = {"initial_spread": "table", "initialization": "mlp"}


def normalize_settings(runs: list[RunRecord]) -> None:
    """Drop settings that had no effect, and add defaults for those that a run predates."""
    runs = [run for run in runs if run.settings]
    for run in filter(_is_on_unmasked_task, runs):
        unused = set(ADAPTER_SETTINGS) - set(run.varied)
        run.settings = {name: value for name, value in run.settings.items() if name not in unused}
    for run in runs:
        for name in FORMAT_1_MODELS.keys() & run.settings.keys():
            run.settings.setdefault("model", FORMAT_1_MODELS[name])
    for group in group_by(runs, lambda run: (run.settings["algo"], run.settings.get("model"))):
        names = {name for run in group for name in run.settings}
        defaults = _get_defaults(group[0].settings["algo"])
        for run in group:
            missing = names - run.settings.keys()
            run.settings |= {name: value for name, value in defaults.items() if name in missing}


def _is_on_unmasked_task(run: RunRecord) -> bool:
    env, env_kwargs = run.settings["env"], run.settings.get("env_kwargs") or {}
    spec = COMPILED_GYMNASIUM_IDS.get(env)
    is_compiled = spec is not None and set(env_kwargs) <= set(spec.arguments)
    return (env in UNMASKED_TASKS or is_compiled) and not run.settings.get("wrappers")


def _get_defaults(algo: str) -> dict[str, object]:
    """A user's class is never imported, so it gets the defaults of all built-in classes."""
    specs = [*ALGORITHM_REGISTRY.values(), *filter(None, [ALGORITHM_REGISTRY.get(algo)])]
    classes: list[type[Settings]] = [Settings, *(spec.settings for spec in specs)]
    return {name: field.default for cls in classes for name, field in cls.model_fields.items()}
