"""Differences between runs that make the methods of a comparison less comparable.

Each `describe_` function returns an empty string if its difference is absent.
"""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

from tabdeep.report.formatting import format_count, format_integer, format_list, format_run_count
from tabdeep.report.grouping import Comparison
from tabdeep.report.records import RunRecord
from tabdeep.utils.run_files import METRICS_FILE

# A budget is rounded up to whole batches, so frame counts within this ratio count as equal.
EQUAL_FRAMES_RATIO = 1.25


def describe_caveats(comparison: Comparison) -> list[str]:
    """Return a sentence for each difference that the comparison has."""
    contrasts = {
        "Scores are not comparable": describe_unequal_scoring(comparison),
        "Seconds are not comparable": describe_unequal_timing(comparison),
        "The evaluation episodes differ": _describe_contrast(comparison, _format_episodes),
        "The precision differs": _describe_contrast(comparison, _format_precision),
        "The software differs": _describe_contrast(comparison, _format_versions),
    }
    sentences = [
        *(f"{heading}: {contrast}." for heading, contrast in contrasts.items() if contrast),
        describe_unequal_frames(comparison),
        _describe_unfinished_runs(comparison),
        _describe_unequal_seeds(comparison),
        _describe_duplicates(comparison),
        _describe_unscored_runs(comparison),
        _describe_missing_logs(comparison),
    ]
    return list(filter(None, sentences))


def describe_unequal_scoring(comparison: Comparison) -> str:
    return _describe_contrast(comparison, _format_protocol)


def describe_unequal_timing(comparison: Comparison) -> str:
    return _describe_contrast(comparison, _format_hardware)


def describe_unequal_frames(comparison: Comparison) -> str:
    frames = {
        method.name: fmean(run.summary.frames for run in method.group.finished)
        for method in comparison.scored
    }
    if not frames or max(frames.values()) <= EQUAL_FRAMES_RATIO * min(frames.values()):
        return ""
    # Equal budgets in episodes take different numbers of frames by design.
    if comparison.has_equal_episode_budgets:
        return ""
    names = sorted(frames, key=frames.__getitem__)
    low, high = (f"{format_integer(frames[name])} for {name}" for name in (names[0], names[-1]))
    return f"The methods trained on unequal numbers of frames, from {low} to {high}."


def _describe_contrast(comparison: Comparison, describe: Callable[[RunRecord], str | None]) -> str:
    """List the methods by the description of their runs, if there is more than one."""
    names_by_description: dict[str, dict[str, None]] = defaultdict(dict)
    for method in comparison.methods:
        for run in (run for group in method.groups_by_budget.values() for run in group.finished):
            if description := describe(run):
                names_by_description[description][method.name] = None
    if len(names_by_description) < 2:
        return ""
    return "; ".join(
        f"{format_list(names)} had {description}"
        for description, names in names_by_description.items()
    )


def _format_protocol(run: RunRecord) -> str | None:
    if not run.evaluation:
        return None
    actions = "sampled" if run.evaluation.sample else "greedy"
    return f"{actions} actions and a limit of {run.evaluation.max_steps} steps"


def _format_hardware(run: RunRecord) -> str:
    threads = format_count(run.settings.get("threads") or 1, "thread")
    return f"{threads} on {run.settings.get('device', 'cpu')}"


def _format_episodes(run: RunRecord) -> str | None:
    if not run.evaluation:
        return None
    # A run's seed selects its episodes, so methods with the same seeds share all episodes.
    seed = run.evaluation.seed
    source = "each run's seed" if seed == run.seed else f"seed {seed}"
    return f"{format_count(run.evaluation.episodes, 'episode')} from {source}"


def _format_precision(run: RunRecord) -> str | None:
    return run.settings.get("precision")


def _format_versions(run: RunRecord) -> str:
    return ", ".join(f"{name} {value}" for name, value in sorted(run.summary.versions.items()))


def _describe_unfinished_runs(comparison: Comparison) -> str:
    if all(run.done for run in comparison.runs):
        return ""
    runs = format_run_count(comparison.runs)
    return f"Of {runs}, only those done have a score, which may bias the means."


def _describe_unequal_seeds(comparison: Comparison) -> str:
    seed_sets = {frozenset(run.seed for run in method.group.runs) for method in comparison.scored}
    if len(seed_sets) < 2:
        return ""
    return "The methods had different seeds, and so different episodes."


def _describe_duplicates(comparison: Comparison) -> str:
    runs = [run for group in comparison.groups for run in group.duplicates]
    if not runs:
        return ""
    return f"A seed counts once, which leaves out {format_run_count(runs)} with the same settings."


def _describe_unscored_runs(comparison: Comparison) -> str:
    count = sum(run.done and not run.evaluation for run in comparison.runs)
    return f"Evaluation was off in {format_count(count, 'run')}." if count else ""


def _describe_missing_logs(comparison: Comparison) -> str:
    count = sum(run.done and not len(run.metric_log["frames"]) for run in comparison.runs)
    return f"{METRICS_FILE} is missing or damaged in {format_count(count, 'run')}." if count else ""
