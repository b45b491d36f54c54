"""The console messages before and after training."""

from collections.abc import Iterator, Mapping
from typing import Any

from tabdeep.config import Settings
from tabdeep.config.warmup import has_update
from tabdeep.data.collector import compute_steps_per_batch
from tabdeep.envs.task import Task
from tabdeep.optim.schedules import Schedule
from tabdeep.utils.summary import EvaluationRecord, RunSummary

MIN_NAME_WIDTH = 15


def format_start_messages(
    settings: Settings, task: Task, has_explicit_limit: bool
) -> Iterator[str]:
    num_envs, frames = settings.num_envs, settings.frames
    budget = f"{frames:,} frames" if frames else f"{settings.episodes:,} episodes"
    yield (
        f"Training {settings.algo} on {settings.env} for {budget} "
        f"(preset {settings.preset}, num_envs {num_envs:,}, seed {settings.seed})."
    )
    if frames and frames % num_envs:
        rounded = frames + -frames % num_envs
        yield f"The budget is rounded up to {rounded:,} frames, a multiple of num_envs."
    batch_frames = num_envs * compute_steps_per_batch(settings.batch_frames, num_envs)
    if batch_frames != settings.batch_frames:
        change = "grows" if num_envs > settings.batch_frames else "is rounded"
        yield (
            f"The batch {change} from {settings.batch_frames:,} to {batch_frames:,} frames, "
            "a multiple of num_envs."
        )
    if settings.init_from:
        yield f"The initial weights are those of {settings.init_from}."
    yield from task.get_notes()
    if not task.has_step_limit and not has_explicit_limit:
        yield (
            f"{settings.env} has no step limit, so episodes stop after {task.max_steps:,} steps. "
            "Set max_steps and eval_max_steps to change that."
        )


def format_schedules(schedules: Mapping[str, Schedule]) -> Iterator[str]:
    for name, schedule in schedules.items():
        yield f"Schedule of {name}: {_format_schedule(schedule)}."


def _format_schedule(schedule: Schedule) -> str:
    start, final = schedule.start, schedule.final
    if schedule.decay is not None:
        return f"{start:g}, times {schedule.decay:g} after each episode, at least {final or 0:g}"
    if final is None or final == start:
        return f"constant at {start:g}"
    shape = "linear" if schedule.power == 1 else f"polynomial with power {schedule.power:g}"
    return f"{start:g} to {final:g}, {shape} over {100 * schedule.fraction:.3g}% of the budget"


def format_resume_message(frames: int, schedules: Mapping[str, Schedule]) -> str:
    values = (f"{name} {schedule.value:.6g}" for name, schedule in schedules.items())
    return f"Resuming at frame {frames:,}, with {', '.join(values)}."


def format_end_messages(summary: RunSummary, settings: Settings) -> Iterator[str]:
    # A new run without an update is refused, but a stored one may be resumed.
    action = "Trained" if has_update(settings, summary.frames) else "Ran without an update"
    yield (
        f"{action} for {summary.frames:,} frames and {summary.episodes:,} episodes "
        f"in {summary.train_seconds:.1f} s."
    )
    if summary.stopped_early:
        yield "The callback ended the run before its budget."
    if first := summary.first_success:
        yield f"The goal was first reached in episode {first.episode:,}, at frame {first.frames:,}."
    elif summary.goal_reached is False:
        yield "The goal was never reached in training."
    if summary.episodes_stride > 1:
        yield f"episodes.csv is thinned to one episode in {summary.episodes_stride:,}."
    best, final = summary.best, summary.evaluation
    if best and final and best.evaluation.return_mean > final.return_mean:
        yield (
            f"best.safetensors, from frame {best.frames:,}, scores "
            f"{best.evaluation.return_mean:.6g}, which is more than the final agent."
        )


def format_evaluation(evaluation: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines that report `evaluation`, which has the keys of eval.json."""
    record = EvaluationRecord.model_validate(evaluation)
    mode = "sampled" if record.sample else "greedy"
    yield f"Evaluation over {record.episodes:,} {mode} episodes:"
    values = _format_metrics(record)
    width = max(MIN_NAME_WIDTH, *map(len, values))
    yield from (f"  {name:<{width}} {text}" for name, text in values.items())
    if record.metrics.get("success_rate") == 0:
        yield "The goal was never reached in these episodes."
    if record.cut_rate:
        yield (
            f"{round(record.cut_rate * record.episodes):,} of these episodes were cut at "
            f"{record.max_steps:,} steps, as the task has no step limit of its own."
        )


def _format_metrics(record: EvaluationRecord) -> dict[str, str]:
    values = {"return_mean": f"{record.return_mean:.6g}"}
    if interval := record.return_ci95:
        values["return_mean"] += f"  (95% interval {interval[0]:.6g} to {interval[1]:.6g})"
    if optimum := record.optimum:
        values["optimum"] = f"{optimum.value:.6g}  ({optimum.kind})"
        values["gap"] = f"{round(optimum.value - record.return_mean, 9):.4g}"
    metrics = {
        "random_return": record.random_return,
        "sampled_return": record.sampled_return,
        **record.metrics,
        "cut_rate": record.cut_rate or None,
        "unseen_state_rate": record.unseen_state_rate,
        # repr escapes any control character in a user's key.
        **{f"info[{key!r}]": value for key, value in record.info.items()},
    }
    return values | {name: f"{value:.4g}" for name, value in metrics.items() if value is not None}
