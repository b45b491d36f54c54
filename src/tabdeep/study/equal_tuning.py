"""`compare --tune-trials`: giving every method the same number of candidate settings."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from tabdeep.config import Settings
from tabdeep.config.presets import DEFAULT_PRESET, get_preset_task, has_own_preset
from tabdeep.errors import InputError, RunError
from tabdeep.study import jobs
from tabdeep.study.candidates import list_candidates
from tabdeep.study.commands import format_overrides
from tabdeep.study.manifest import Manifest, get_stored_paths
from tabdeep.study.pool import Pool
from tabdeep.study.runs import StudyRun, group_by_method
from tabdeep.study.selection import MethodTuning, SeedResult, Trial
from tabdeep.study.sources import check_study_sources
from tabdeep.study.spec import DEFAULT_TUNE_TRIALS
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY, SourceHashes

RESOLUTION_SETTINGS = {"bins", "bin_scale"}


def resolve_trial_counts(
    tune_trials: int | None, runs: list[StudyRun], stored: Mapping[str, Any]
) -> dict[str, int]:
    """Return the number of candidates per method on each task. A stored study keeps its own."""
    counts = {}
    for env in dict.fromkeys(run.settings.env for run in runs):
        settings = [run.settings for run in runs if run.settings.env == env]
        has_scores = all(item.eval_episodes for item in settings)
        if tune_trials and not has_scores:
            raise InputError("tune_trials needs scores, but eval_episodes is 0.")
        default = DEFAULT_TUNE_TRIALS if has_scores and all(map(_is_generic, settings)) else 0
        # A study stored in format 1 has no such key, and was not tuned.
        stored_count = stored.get("tune_trials", {env: 0}).get(env) if stored else None
        if None not in (tune_trials, stored_count) and tune_trials != stored_count:
            raise InputError(
                f"--out holds a different study: on {env}, tune_trials was {stored_count} and is "
                f"now {tune_trials}. Choose a new --out."
            )
        counts[env] = next(
            count for count in (tune_trials, stored_count, default) if count is not None
        )
    return counts


def _is_generic(settings: Settings) -> bool:
    """Whether `settings` come from the default preset for tasks that have none of their own."""
    return settings.preset == DEFAULT_PRESET and not has_own_preset(get_preset_task(dict(settings)))


def plan_tuning(
    manifest: Manifest, stored: Mapping[str, Any], unbinned_titles: set[str]
) -> list[MethodTuning]:
    """Return the stored tuning of each stored method, and the candidates of each new one.

    `unbinned_titles` are the titles of runs whose model has no resolution to tune.
    """
    try:
        stored_tunings = [MethodTuning(**entry) for entry in stored.get("tuning", [])]
    except (ValidationError, TypeError):
        raise InputError(
            f"{manifest.path} is damaged. Restore it, or choose a new --out."
        ) from None
    stored_paths = get_stored_paths(stored)
    tunings = []
    for paths in group_by_method(manifest.plan):
        run = manifest.plan[paths[0]]
        count = manifest.metadata["tune_trials"][run.settings.env]
        if not stored_paths.isdisjoint(paths):
            matches = (tuning for tuning in stored_tunings if tuning.folder in paths)
            tunings += [tuning.model_copy(update={"varied": run.varied}) for tuning in matches]
        elif count > 1:
            fixed_names = run.explicit_names
            if run.title in unbinned_titles or fixed_names & RESOLUTION_SETTINGS:
                fixed_names |= RESOLUTION_SETTINGS
            candidates = list_candidates(run.settings, fixed_names, count)
            tunings.append(_create_tuning(run, paths[0], candidates))
    return tunings


def tune_methods(
    pool: Pool, manifest: Manifest, log: Callable[[str], None], hashes: SourceHashes
) -> dict[str, str]:
    """Finish the tunings of `manifest`, and apply the selected settings to its runs.

    Returns:
        An error for each run of a method whose candidates all failed. These runs must not start,
        so that the method is tuned when the study is resumed.
    """
    tunings = [tuning for tuning in manifest.tunings if not tuning.finished]
    for tuning in filter(_has_only_failures, tunings):
        tuning.trials = [Trial(settings=trial.settings) for trial in tuning.trials]
    if tunings:
        log(f"Tuning {len(tunings):,} methods, on seeds that the study does not use.")
    while pending := [(tuning, *job) for tuning in tunings for job in tuning.list_pending_jobs()]:
        _run_trials(pool, manifest, pending, log, hashes)
    errors: dict[str, str] = {}
    paths_by_run = {path: paths for paths in group_by_method(manifest.plan) for path in paths}
    for tuning in tunings:
        paths = paths_by_run[tuning.folder]
        if _has_only_failures(tuning):
            errors |= dict.fromkeys(paths, f"Every tuning trial failed. {tuning.trials[0].error}")
            continue
        tuning.chosen, tuning.finished = tuning.select_trial(), True
        overrides = tuning.trials[tuning.chosen].settings
        manifest.plan |= {path: manifest.plan[path].replace_settings(**overrides) for path in paths}
        log(f"{manifest.plan[tuning.folder].method_title} uses {format_overrides(overrides)}.")
    manifest.save()
    return errors


def _create_tuning(run: StudyRun, path: str, candidates: list[dict[str, Any]]) -> MethodTuning:
    return MethodTuning(
        env=run.settings.env,
        panel=run.panel,
        label=run.label,
        algo=run.settings.algo,
        varied=run.varied,
        folder=path,
        frames=run.settings.frames,
        trials=[Trial(settings=overrides) for overrides in candidates],
    )


def _has_only_failures(tuning: MethodTuning) -> bool:
    return all(trial.error and trial.score is None for trial in tuning.trials)


def _run_trials(
    pool: Pool,
    manifest: Manifest,
    pending: list[tuple[MethodTuning, int, int]],
    log: Callable[[str], None],
    hashes: SourceHashes,
) -> None:
    """Train each (tuning, trial index, seed) at the full budget, and store each result."""

    def run_trial(job: tuple[MethodTuning, int, int]) -> dict[str, Any]:
        tuning, index, seed = job
        values = manifest.plan[tuning.folder].values | tuning.trials[index].settings
        return pool.call(jobs.score_settings, values | {"seed": seed, SOURCE_HASHES_KEY: hashes})

    for (tuning, index, seed), future in pool.map_unordered(run_trial, pending):
        try:
            evaluation = future.result()
            result = SeedResult(
                return_mean=evaluation["return_mean"],
                standard_error=(evaluation["return_std"] or 0) / math.sqrt(evaluation["episodes"]),
            )
            manifest.metadata[SOURCE_HASHES_KEY] = hashes  # a score now depends on this code
        except (InputError, RunError) as error:
            check_study_sources(hashes)  # a source edit stops the study, and fails no trial
            result = SeedResult(error=str(error))
        tuning.record_result(index, seed, result)
        manifest.save()
        stage = "Trial" if seed == tuning.seeds[0] else "Confirming trial"
        outcome = f"failed. {result.error}" if result.error else f"return {result.return_mean:.5g}"
        title = manifest.plan[tuning.folder].method_title
        overrides = format_overrides(tuning.trials[index].settings)
        log(f"{stage} {index + 1}/{len(tuning.trials)}: {title} with {overrides}: {outcome}")
