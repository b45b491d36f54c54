"""Fitting DQN's warm-up to a budget in episodes, once for all seeds of a method."""

from collections.abc import Mapping, Sequence

from tabdeep.config import Settings
from tabdeep.config.warmup import check_has_update, has_update, shrink_warmup
from tabdeep.study import jobs
from tabdeep.study.pool import Pool
from tabdeep.study.runs import StudyRun, group_by_method
from tabdeep.study.validation import prefix_errors


def fit_warmup(pool: Pool, settings: Settings, seeds: Sequence[int], is_fixed: bool) -> Settings:
    """Return settings under which every seed has an update, or raise InputError."""
    frames = settings.frames
    if settings.episodes and not has_update(settings, settings.episodes):
        values = settings.model_dump(mode="json")
        futures = pool.map_unordered(
            lambda seed: pool.call(jobs.count_frames_without_update, values | {"seed": seed}), seeds
        )
        frames = min(filter(None, (future.result() for _, future in futures)), default=None)
    if frames and not is_fixed:
        settings = shrink_warmup(settings, frames)
    check_has_update(settings, frames)
    return settings


def fit_warmups(pool: Pool, plan: Mapping[str, StudyRun], stored_paths: set[str]) -> list[StudyRun]:
    """Fit the warm-up of each new method. One with runs in `stored_paths` keeps its warm-up."""
    runs = dict(plan)
    for paths in group_by_method(plan):
        first_run = plan[paths[0]]
        if seeds := [plan[path].settings.seed for path in paths if path not in stored_paths]:
            is_fixed = "warmup_frames" in first_run.explicit_names or len(seeds) < len(paths)
            with prefix_errors(first_run):
                settings = fit_warmup(pool, first_run.settings, seeds, is_fixed)
            for path in paths:
                seed = plan[path].settings.seed
                runs[path] = plan[path].replace_settings(**dict(settings) | {"seed": seed})
    return list(runs.values())
