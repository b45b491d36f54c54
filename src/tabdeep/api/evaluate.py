"""Evaluating and rendering a saved agent."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabdeep.checkpoint import wrap_checkpoint_errors
from tabdeep.config import TaskSettings, validate_settings
from tabdeep.config.evaluation import EvaluationSettings
from tabdeep.config.migrations import migrate_settings
from tabdeep.config.task_overrides import apply_task_overrides
from tabdeep.envs.compatibility import find_mismatch
from tabdeep.envs.env_factory import import_wrappers
from tabdeep.envs.registration import make_task
from tabdeep.envs.task import Task
from tabdeep.errors import InputError
from tabdeep.evaluation.evaluator import Evaluator
from tabdeep.loggers.console import ConsoleLogger
from tabdeep.policy.agent import Agent, load
from tabdeep.utils import run_files
from tabdeep.utils.source_hashes import SourceHashes, check_ids_registered
from tabdeep.utils.user_code import check_trusted, name_user_objects

if TYPE_CHECKING:
    from tabdeep.visualization.playback import EpisodePlayback

DEFAULT_EPISODES = 100
# These determine what the agent sees and may do, so they apply to another `env` too.
AGENT_TASK_SETTINGS = {"wrappers", "action_mask", "probe_steps", "info_metrics"}


def evaluate(
    checkpoint: PathLike | str,
    *,
    out: PathLike | str | None = None,
    quiet: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Evaluate a saved agent, as `tabdeep evaluate` does.

    With no options this repeats the run's own final evaluation.

    Args:
        checkpoint: A checkpoint file, a run directory, or the result of `train`.
        out: The directory for eval.csv and eval.json.
        quiet: Print nothing.
        **options: The flags of the command, such as `episodes`, `render`, `video`, or a task
            setting to change. `env` and `wrappers` may be Python objects.

    Returns:
        The content of eval.json.
    """
    settings = validate_settings(EvaluationSettings, name_user_objects(options))
    agent = load(checkpoint, algo=settings.algo, model=settings.model)
    stored_task, stored_episodes, run_seed = _read_stored_settings(agent, Path(checkpoint))
    source, console_logger = str(Path(checkpoint)), ConsoleLogger(quiet)
    task_settings = _get_task_settings(stored_task, settings, source)
    # The run's seed, so that another evaluation seed selects other episodes of the same layout.
    with closing(make_task(task_settings, run_seed)) as task:
        _fit_task_to_agent(task, agent, source)
        max_steps = settings.max_steps or task_settings.eval_max_steps or task.max_steps
        seed = run_seed if settings.seed is None else settings.seed
        evaluator = Evaluator(task, max_steps, seed, sample=settings.sample)
        evaluator.plays_all_episodes = settings.episodes is not None
        episode_count = settings.episodes or stored_episodes
        shown_count = min(settings.show_episodes, episode_count)
        with _open_playback(evaluator, agent, settings, shown_count) as playback:
            directory = None if out is None else run_files.make_directory(Path(out).expanduser())
            evaluation = evaluator(agent, episode_count)
            console_logger.log_evaluation(evaluation.summary)
            if directory is not None:
                evaluation.write(directory)
                console_logger.log(f"eval.csv and eval.json are in {directory}")
            if playback and settings.video:
                playback.record(settings.video)
                console_logger.log(f"{settings.video} shows {shown_count:,} of these episodes.")
            if playback and settings.render:
                playback.render()
    return evaluation.summary


def _read_stored_settings(agent: Agent, checkpoint: Path) -> tuple[TaskSettings, int, int]:
    """Return the task, episode count and seed of the run's own evaluation, validated."""
    with wrap_checkpoint_errors(checkpoint):
        stored = migrate_settings(agent.settings)
        task_values = {key: stored[key] for key in TaskSettings.model_fields if key in stored}
        task = validate_settings(TaskSettings, task_values | {"env": stored["env"]})
        evaluation_values = {"episodes": stored["eval_episodes"] or None, "seed": stored["seed"]}
        evaluation = validate_settings(EvaluationSettings, evaluation_values)
    return task, evaluation.episodes or DEFAULT_EPISODES, evaluation.seed or 0


def _get_task_settings(
    stored: TaskSettings, settings: EvaluationSettings, source: str
) -> TaskSettings:
    overrides = settings.get_task_overrides()
    if settings.env is None:
        check_trusted("env", stored.env, source)
        check_ids_registered(_read_source_hashes(Path(source).expanduser(), stored.env))
    if "wrappers" not in overrides:
        check_trusted("wrappers", stored.wrappers, source)
    import_wrappers("wrappers", overrides.get("wrappers", stored.wrappers))  # they may register env
    values = apply_task_overrides(stored, settings.env, settings.env_kwargs or {}).model_dump()
    values |= stored.model_dump(include=AGENT_TASK_SETTINGS) | {"train_wrappers": []}
    # A map and the generated layout are alternatives.
    if overrides.get("grid_map"):
        values |= dict.fromkeys(("grid_size", "goals", "obstacles"))
    elif overrides.keys() & {"grid_size", "goals"}:
        values.pop("grid_map", None)
    return validate_settings(TaskSettings, values | overrides)


def _read_source_hashes(checkpoint: Path, env: str) -> SourceHashes:
    """Return the hashes in the summary beside the checkpoint, which evaluation does not require."""
    try:
        summary = run_files.load_summary(checkpoint if checkpoint.is_dir() else checkpoint.parent)
    except InputError:
        return {}
    return summary.source_hashes if summary.env == env else {}


def _fit_task_to_agent(task: Task, agent: Agent, source: str) -> None:
    """Give `task` the agent's key order and offsets, or raise InputError if it does not fit."""
    task.spaces = task.spaces.align_with(agent.model.spaces)
    # A table's bins and a network's input scaling fit only the range that they were made for.
    compare_bounds = getattr(agent.model.shape, "scale_inputs", None) != "none"
    if mismatch := find_mismatch(agent.model.spaces, task.spaces, compare_bounds):
        raise InputError(f"{source} does not fit {task.name}. {mismatch}")


@contextmanager
def _open_playback(
    evaluator: Evaluator, agent: Agent, settings: EvaluationSettings, shown_count: int
) -> Iterator["EpisodePlayback | None"]:
    """Refuse at once what cannot be rendered, and import nothing unless something will be."""
    if not (settings.render or settings.video):
        yield None
        return
    from tabdeep.rendering.window import require_display
    from tabdeep.visualization.episode_renderers import make_episode_renderer
    from tabdeep.visualization.playback import EpisodePlayback

    with closing(make_episode_renderer(evaluator.task, evaluator.max_steps)) as renderer:
        if settings.render:
            require_display("Use --video FILE.mp4 instead of --render.")
        if settings.video:
            _check_output_writable(settings.video)
        yield EpisodePlayback(renderer, evaluator, agent, shown_count)


def _check_output_writable(video: Path) -> None:
    directory = run_files.make_directory(video.parent)
    if video.is_dir():
        raise InputError(f"video: {video} is a directory.")
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"video: cannot write in {directory}: {error.strerror}.") from None
