"""Finding a run's preset: `configs/<task>/[<model>/]<algo>[-<preset>].yaml`.

The model is left out where it is the algorithm's default, and so is the preset name `tuned`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabdeep.config.algorithms import ALGORITHM_REGISTRY, get_settings_class
from tabdeep.config.env_specs import find_spec, get_entry_point_name, is_user_registered
from tabdeep.config.models import MODEL_REGISTRY
from tabdeep.config.settings import Settings
from tabdeep.config.task import normalize_task_name
from tabdeep.config.yaml_files import read_yaml
from tabdeep.errors import InputError

DEFAULT_PRESET = "tuned"
# Packages whose ids, such as MiniGrid-DoorKey-5x5-v0, may have presets.
THIRD_PARTY_PACKAGES = ("minigrid",)


def get_configs_directory() -> Path:
    """Return `configs`, which a wheel holds inside the package and a checkout at its root."""
    package = Path(__file__).parents[1]
    return package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"


def get_preset_task(values: Mapping[str, Any]) -> str:
    """Return the name by which the task of the settings `values` finds its presets."""
    env = str(values.get("env", Settings.model_fields["env"].default))
    # GridWorld's presets have a discount that is too short for a maze.
    return f"{env} with a grid_map" if values.get("grid_map") else env


def has_own_preset(env: str) -> bool:
    """Whether any preset was tuned on `env`, a task's name or a result of `get_preset_task`."""
    return bool(_find_task_directories(env))


def read_preset(algo: str, model: str | None, env: str, preset: str) -> dict[str, Any]:
    """Return the values of `preset`, or none if `algo` is unrelated to all built-in algorithms."""
    is_user_model = model is not None and model not in MODEL_REGISTRY
    paths = _find_preset_paths(algo, "mlp" if is_user_model else model, env)
    choices = sorted(paths) or [DEFAULT_PRESET]
    if preset not in choices:
        raise InputError(
            f"There is no preset {preset!r} for {algo} with the model {model} on "
            f"{normalize_task_name(env)}. Choose from {', '.join(choices)}."
        )
    values = read_yaml(paths[preset]) if paths else {}
    if is_user_model:  # it takes the MLP's preset, without the MLP's architecture
        names = get_settings_class(algo, model).model_fields
        return {name: value for name, value in values.items() if name in names}
    return values


def _find_preset_paths(algo: str, model: str | None, env: str) -> dict[str, Path]:
    """Return each preset's most specific file, by task first and then by algorithm."""
    paths: dict[str, Path] = {}
    for directory in (*_find_task_directories(env), get_configs_directory() / "default"):
        for name in _list_parent_algorithms(algo):
            is_default_model = model == ALGORITHM_REGISTRY[name].settings.default_model
            for path in directory.glob(f"{'.' if is_default_model else model}/{name}*.yaml"):
                paths.setdefault(path.stem.removeprefix(name).lstrip("-") or DEFAULT_PRESET, path)
    return paths


def _find_task_directories(env: str) -> list[Path]:
    name = normalize_task_name(env)
    task_id = name.rpartition(":")[2].lower()
    directories = [path for path in get_configs_directory().iterdir() if path.name == task_id]
    return directories if directories and _is_original_task(name) else []


def _is_original_task(env: str) -> bool:
    """Whether `env` is the task that presets were tuned on, and not a user's of the same name."""
    module, _, task_id = env.rpartition(":")
    if not module and not is_user_registered(env):
        return True
    if not module and (spec := find_spec(env)):
        module = get_entry_point_name(spec).partition(":")[0]
    package = module.partition(".")[0]
    return package in THIRD_PARTY_PACKAGES and task_id.lower().startswith(f"{package}-")


def _list_parent_algorithms(algo: str) -> list[str]:
    """Return `algo` if it is built in, then the first built-in one whose settings it extends."""
    settings_class = get_settings_class(algo)
    parents = [
        name
        for name, spec in ALGORITHM_REGISTRY.items()
        if issubclass(settings_class, spec.settings)
    ]
    return ([algo] if algo in ALGORITHM_REGISTRY else []) + parents[:1]
