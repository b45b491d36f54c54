"""The evidence below the answer: the order of the figures and tables, and the note on each."""

from tabdeep.report import curves, figures, tables
from tabdeep.report.baselines import get_margin
from tabdeep.report.caveats import describe_caveats
from tabdeep.report.document import Block, Section
from tabdeep.report.drawing import Baselines
from tabdeep.report.factors import build_method_grid, describe_factors
from tabdeep.report.formatting import MISSING, format_float
from tabdeep.report.grouping import Comparison
from tabdeep.report.records import RunRecord, StudyRecord, TuningRecord
from tabdeep.report.significance import compute_pairwise_alpha
from tabdeep.report.statistics import MIN_BOOTSTRAP_SEEDS
from tabdeep.report.sweeps import Sweep, build_budget_sweep, find_method_sweeps
from tabdeep.report.time_to_threshold import get_threshold
from tabdeep.utils.run_files import CONFIG_FILE
from tabdeep.utils.shell import format_command

BAND_NOTE = (
    "Lines are means over seeds. A band is the 95% t interval, clipped to the range of the seeds."
)


def build_comparison_section(comparison: Comparison) -> Section:
    blocks = [
        *_build_grid_blocks(comparison),
        *_build_sweep_blocks(comparison),
        _build_curve_block(comparison),
        _build_score_block(comparison),
        *_build_pair_blocks(comparison),
        *_build_transfer_blocks(comparison),
        *_build_budget_blocks(comparison),
        *_build_threshold_blocks(comparison),
        Block(
            "The task's own metrics",
            "Mean over seeds in the final evaluation, with a 95% t interval.",
            tables.build_metric_table(comparison),
        ),
        Block("Size and cost", "Medians over finished runs.", tables.build_cost_table(comparison)),
        Block(
            "Learnt policies",
            "Each is from the method's median seed, not its best.",
            figures=figures.load_policy_figures(comparison),
        ),
        *_build_tuning_blocks(comparison.tuning),
        Block(
            "Additions to the textbook rules",
            table=tables.build_enhancement_table(comparison),
            is_text=True,
        ),
        Block(
            "Settings", table=tables.build_settings_table(comparison), collapsed=True, is_text=True
        ),
    ]
    return Section(comparison.title, describe_caveats(comparison), blocks)


def build_task_sweep_section(title: str, sweep: Sweep) -> Section:
    plots = figures.make_sweep_figures(sweep, Baselines(), ("sweep", "sweep-training"))
    return Section(title, [], [Block(f"Score by {sweep.setting}", BAND_NOTE, figures=plots)])


def build_runs_section(comparisons: list[Comparison], studies: list[StudyRecord]) -> Section:
    groups = [group for comparison in comparisons for group in comparison.groups]
    unfinished = [["Method", "Directory", "Status", "Cause"]] + [
        [run.label, str(run.directory), run.summary.status, run.summary.error or MISSING]
        for group in groups
        for run in (*group.runs, *group.duplicates)
        if not run.done
    ]
    skipped = [["Method", "Task", "Reason"]] + [
        [method.label, method.env, method.reason] for study in studies for method in study.skipped
    ]
    commands = [_format_run_command(run) for group in groups for run in group.runs if run.settings]
    blocks = [
        Block("Methods that could not run", table=skipped, is_text=True),
        Block("Failed and unfinished runs", table=unfinished, is_text=True),
        Block("To repeat them", commands=list(dict.fromkeys(commands))),
    ]
    return Section("The runs", [], blocks)


def _format_run_command(run: RunRecord) -> str:
    if run.study and run.study.command:
        return run.study.command
    return format_command(["tabdeep", "train", "--config", run.directory / CONFIG_FILE])


def _build_grid_blocks(comparison: Comparison) -> list[Block]:
    grid = build_method_grid(comparison)
    if not grid:
        return []
    note = f"Mean final return, with a 95% t interval. {describe_factors(comparison)}"
    table = tables.build_grid_table(grid)
    figure = figures.make_grid_figure(grid, get_margin(comparison).value)
    return [Block("Algorithm by model", note, table, [figure])]


def _build_sweep_blocks(comparison: Comparison) -> list[Block]:
    baselines = figures.get_baselines(comparison)
    return [
        Block(
            f"Score by {sweep.setting}",
            BAND_NOTE,
            figures=figures.make_sweep_figures(
                sweep, baselines, (f"sweep-{number}", f"sweep-{number}-training")
            ),
        )
        for number, sweep in enumerate(find_method_sweeps(comparison), start=1)
    ]


def _build_curve_block(comparison: Comparison) -> Block:
    note = f"{BAND_NOTE} Very low returns are cut off."
    if len(comparison.methods) > figures.MAX_PLOTTED_METHODS:
        note += f" Figures show the best {figures.MAX_PLOTTED_METHODS} methods."
    plots = figures.make_evaluation_figures(comparison) + figures.make_training_figures(comparison)
    return Block("Learning curves", note, figures=plots)


def _build_score_block(comparison: Comparison) -> Block:
    return Block(
        "Final scores",
        "Brackets are 95% intervals over seeds: a t interval for a mean (2 seeds or more), and a "
        f"bootstrap interval for the interquartile mean ({MIN_BOOTSTRAP_SEEDS} or more). Late "
        f"training return is that of the last {curves.LATE_FRACTION:.0%} of the training episodes.",
        tables.build_score_table(comparison),
        [figures.make_score_figure(comparison)] if comparison.scored else [],
    )


def _build_pair_blocks(comparison: Comparison) -> list[Block]:
    if len(comparison.scored) < 2:
        return []
    margin, alpha = get_margin(comparison), compute_pairwise_alpha(len(comparison.scored))
    note = (
        "The probability is that one run of A scores higher than one run of B, with a 95% "
        f"interval. The verdict follows the difference, whose {100 * (1 - alpha):.4g}% Welch "
        "interval keeps the chance of any false winner to 5%. Equivalent means that two one-sided "
        f"tests put the difference within ±{format_float(margin.value)}, which is {margin.source}."
    )
    if comparison.is_paired:
        note += " Those tests pair the runs by seed, because a seed selects the episodes."
    return [Block("Method against method", note, tables.build_pair_table(comparison))]


def _build_transfer_blocks(comparison: Comparison) -> list[Block]:
    if not comparison.transfer_labels:
        return []
    note = "The same agents with no further training: mean return, with a 95% t interval."
    table = tables.build_transfer_table(comparison)
    return [Block("On changed tasks", note, table, [figures.make_transfer_figure(comparison)])]


def _build_budget_blocks(comparison: Comparison) -> list[Block]:
    if all(len(method.groups_by_budget) == 1 for method in comparison.methods):
        return []
    note = (
        "Separate runs at each budget: mean final return, its 95% t interval, and the seeds "
        "scored. The scores above are from the largest budget that all methods share, if any."
    )
    sweep, baselines = build_budget_sweep(comparison), figures.get_baselines(comparison)
    plots = figures.make_sweep_figures(sweep, baselines, ("budget-frames", "budget-training"))
    plots += figures.make_budget_seconds_figure(comparison)
    return [Block("Score by budget", note, tables.build_budget_table(comparison), plots)]


def _build_threshold_blocks(comparison: Comparison) -> list[Block]:
    if not comparison.scored:
        return []
    threshold = get_threshold(comparison)
    rule = (
        "For each seed, the smallest budget whose run ended at or above it, with no larger "
        "budget below it by more than evaluation noise."
        if comparison.is_budget_sweep
        else "For each seed, the first evaluation at or above it, with no later one below it by "
        "more than evaluation noise. These runs cannot tell who needs fewer frames: that takes a "
        "separate run at each of several budgets, as in --frames 1e4 1e5 1e6."
    )
    note = f"The score is {threshold.source}. {rule} Medians count the seeds that never reached it."
    title = f"Reaching a return of {format_float(threshold.value)}"
    return [Block(title, note, tables.build_threshold_table(comparison))]


def _build_tuning_blocks(searches: list[TuningRecord]) -> list[Block]:
    if not searches:
        return []
    seeds = dict.fromkeys(str(seed) for search in searches for seed in search.seeds)
    note = (
        f"Tuning used its own seeds ({', '.join(seeds)}). Every candidate was scored on the first. "
        "The best one replaced the preset only if it led by over two standard errors, both there "
        "and on the fresh seeds, so the choice need not have the highest score."
    )
    return [Block("What tuning tried", note, tables.build_tuning_table(searches), is_text=True)]
