"""Reading and writing a settings file, and detecting one that is empty or truncated."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tabdeep.config.algorithms import ALGORITHM_REGISTRY
from tabdeep.config.migrations import migrate_settings
from tabdeep.config.yaml_files import read_yaml, write_yaml
from tabdeep.errors import InputError
from tabdeep.utils import run_files
from tabdeep.utils.files import get_latest_path

# These identify a copy of a run's config.yaml, in every format.
FIRST_KEYS = ["algo", "preset", "frames", "episodes", "num_envs", "batch_frames", "seed"]
# A file without its last key is truncated. Format 1 wrote the algorithm's keys after LAST_KEY.
LAST_KEY = "compile"
FORMAT_1_LAST_KEYS = {
    **dict.fromkeys(("qlearning", "sarsa", "expected-sarsa", "double-q"), "initial_spread"),
    "dqn": "loss",
    "ppo": "normalize_advantages",
}


def read_config(config: PathLike | str | None) -> dict[str, Any]:
    """Read the file that the caller named as `config`, which may be a run's config.yaml."""
    if config is None:
        return {}
    path = Path(config).expanduser()
    if path.name == run_files.CONFIG_FILE and (path.parent / run_files.SUMMARY_FILE).exists():
        return _add_missing_defaults(read_run_config(path))
    values = read_yaml(config)
    if not values and path.is_file() and not path.read_bytes().strip():
        raise InputError(f"{config} is empty.")
    if list(values)[: len(FIRST_KEYS)] == FIRST_KEYS and None in map(values.get, FIRST_KEYS):
        _check_complete(values, path)  # a copy of a run's config.yaml
        return _add_missing_defaults(migrate_settings(values))
    return values


def read_run_config(path: Path) -> dict[str, Any]:
    """Read the settings that a run stored in `path`, converted to the current format."""
    values = read_yaml(get_latest_path(path))
    _check_complete(values, path)
    return migrate_settings(values)


def write_run_config(path: Path, values: Mapping[str, Any]) -> None:
    write_yaml(path, dict(sorted(values.items(), key=lambda item: item[0] == LAST_KEY)))


def _add_missing_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Without these, a preset would fill in the settings that a format-1 run did not have."""
    spec = ALGORITHM_REGISTRY.get(str(values.get("algo")))
    if spec is None or "model" in values:
        return values
    return {name: field.default for name, field in spec.settings.model_fields.items()} | values


def _check_complete(values: dict[str, Any], path: Path) -> None:
    required_keys = [LAST_KEY]
    if "model" not in values:  # format 1
        required_keys.append(FORMAT_1_LAST_KEYS.get(str(values.get("algo")), LAST_KEY))
    for key in required_keys:
        if values.get(key) is None:
            raise InputError(f"{path} is empty or truncated: it has no value for {key}.")
