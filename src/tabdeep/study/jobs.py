"""The functions that workers execute. Each imports torch itself, so the parent never does."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
from filelock import FileLock

from tabdeep.config import load_settings
from tabdeep.errors import InputError, convert_system_exit
from tabdeep.study.runs import TRACKING_SETTINGS, Scoring, Transfer
from tabdeep.study.sources import check_study_sources
from tabdeep.utils import run_files
from tabdeep.utils.object_transfer import CACHED_FUNCTION_TYPE, import_objects
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY
from tabdeep.utils.user_code import name_user_objects

Values = dict[str, Any]  # a run's settings, as plain data, and optionally SOURCE_HASHES_KEY
# Time that a worker has to save its run after a stop request.
SHUTDOWN_TIMEOUT_SECONDS = 10.0

_import_objects_once = functools.lru_cache(maxsize=1)(import_objects)


def execute_job(objects: bytes, job: Callable[..., Any], *arguments: Any) -> Any:
    """The entry point in a worker. `objects` is the parent's result of `export_objects`."""
    _import_objects_once(objects)
    try:
        return job(*arguments)
    finally:
        _clear_method_caches(gymnasium.Env)


def _clear_method_caches(env_class: type[gymnasium.Env]) -> None:
    """`functools.cache` on a method would keep the instances of every finished run alive."""
    for attribute in vars(env_class).values():
        if type(attribute) is CACHED_FUNCTION_TYPE:
            attribute.cache_clear()
    for subclass in env_class.__subclasses__():
        _clear_method_caches(subclass)


@convert_system_exit()
def check_settings(values: Values, transfer: Transfer) -> dict[str, Any]:
    """Raise what a run would raise for invalid input, without training.

    Returns:
        `precision`, as resolved on this machine, and `has_bins`: whether the model merges distinct
        observations, so that its resolution matters.
    """
    from tabdeep.loggers.wandb import check_login
    from tabdeep.training.session import open_trainer

    settings = load_settings(name_user_objects(values))
    check_login(settings.wandb)
    with open_trainer(settings) as trainer, tempfile.TemporaryDirectory() as directory:
        for label, options in transfer.items():
            trainer.agent.save(path := Path(directory, run_files.AGENT_FILE))
            try:
                _evaluate_agent(path, values, options | {"episodes": 1})
            except InputError as error:
                message = str(error).replace(str(path), "the agent")
                raise InputError(f"transfer: {label}: {message}") from None
        has_bins = getattr(trainer.agent.model, "binned_dimension_count", None) != 0
        return {"precision": trainer.settings.precision, "has_bins": has_bins}


@convert_system_exit()
def count_frames_without_update(values: Values) -> int | None:
    from tabdeep.training import session

    return session.count_frames_without_update(load_settings(values))


def _check_and_remove_hashes(values: Values) -> Values:
    """Workers import user code at different times, so no job may start after a source edit."""
    check_study_sources(values.get(SOURCE_HASHES_KEY, {}))
    return {name: value for name, value in values.items() if name != SOURCE_HASHES_KEY}


@convert_system_exit()
def train(values: Values, scoring: Scoring, path: str) -> None:
    """Train a run in the directory `path`, or resume the run that is there."""
    from tabdeep.api.train import train

    values = name_user_objects(_check_and_remove_hashes(values))
    run_directory = run_files.make_directory(Path(path))
    # A worker of a study that was just killed may still be saving here.
    with FileLock(run_directory / run_files.LOCK_FILE, timeout=SHUTDOWN_TIMEOUT_SECONDS):
        is_started = (run_directory / run_files.CONFIG_FILE).exists()
    if not is_started:
        (run_directory / run_files.SUMMARY_FILE).unlink(missing_ok=True)  # of an earlier failure
        train(out=run_directory, quiet=True, **values)
    elif not run_files.is_finished(run_directory):
        tracking = {name: values[name] for name in TRACKING_SETTINGS}
        train(resume=run_directory, quiet=True, **tracking)
    _add_evaluations(run_directory, values, scoring)


def _add_evaluations(run_directory: Path, values: Values, scoring: Scoring) -> None:
    """Add to a finished run's summary the evaluations that `scoring` asks for and it lacks."""
    summary, sample = run_files.load_summary(run_directory).to_dict(), scoring["sample"]
    if summary["evaluation"] and summary["evaluation"]["sample"] != sample:
        evaluation = _evaluate_agent(run_directory, values, {"sample": sample})
        run_files.update_summary(run_directory, evaluation=evaluation)
    transfer = summary.get("transfer", {})
    for label, options in scoring["transfer"].items():
        if label not in transfer:
            transfer[label] = _evaluate_agent(run_directory, values, {"sample": sample} | options)
            run_files.update_summary(run_directory, transfer=transfer)


def _evaluate_agent(path: Path, values: Values, options: dict[str, Any]) -> dict[str, Any]:
    from tabdeep.api.evaluate import evaluate

    return evaluate(path, quiet=True, **{"env": values["env"]} | options)


@convert_system_exit()
def score_settings(values: Values) -> dict[str, Any]:
    """Train without writing files, and return the final evaluation on validation episodes."""
    from tabdeep.training.session import train_and_validate

    return train_and_validate(load_settings(_check_and_remove_hashes(values)))


def format_error(error: Exception) -> str:
    """tabdeep's error messages are complete sentences. Other exceptions need their type name."""
    is_tabdeep_error = type(error).__module__.startswith("tabdeep.")
    return str(error) if is_tabdeep_error else f"{type(error).__name__}: {error}"
