"""Validating the arguments of `train`. Nothing here imports torch, so an error is immediate."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tabdeep.config import Settings, load_settings, merge_settings
from tabdeep.config.config_files import read_config
from tabdeep.config.warmup import check_has_update
from tabdeep.errors import InputError
from tabdeep.training.resume import check_code_unchanged, load_resumed_settings
from tabdeep.utils import run_files
from tabdeep.utils.user_code import name_user_objects


@dataclass(frozen=True)
class RunSpec:
    settings: Settings
    run_directory: Path | None  # None requests a new one under runs/
    resume: bool = False
    has_explicit_warmup: bool = True


def make_run_spec(
    overrides: Mapping[str, Any],
    config: PathLike | str | None = None,
    out: PathLike | str | None = None,
    resume: PathLike | str | None = None,
    allow_code_changes: bool = False,
) -> RunSpec:
    """Validate the arguments of `train`, whose settings are `overrides`. Writes nothing."""
    overrides = name_user_objects(merge_settings(overrides))
    user_settings = merge_settings(name_user_objects(read_config(config)), overrides)
    run_directory = None if out is None else Path(out).expanduser()
    if resume is None:
        settings = load_settings(overrides, config)
        check_has_update(settings, settings.frames)
        if run_directory is not None:
            run_files.check_unused(run_directory)
        has_explicit_warmup = "warmup_frames" in user_settings
        return RunSpec(settings, run_directory, has_explicit_warmup=has_explicit_warmup)
    resumed_directory = Path(resume).expanduser()
    if run_directory is not None and run_directory.resolve() != resumed_directory.resolve():
        raise InputError("A resumed run stays in its own directory, so leave out --out.")
    settings = load_resumed_settings(resumed_directory, user_settings)
    run_files.check_state_exists(resumed_directory)
    if not allow_code_changes:
        check_code_unchanged(resumed_directory)
    return RunSpec(settings, resumed_directory, resume=True)
