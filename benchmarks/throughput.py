"""Steady-state frames a second of tabdeep and its baselines at equal settings, as Markdown tables.

The first run installs the baselines into .venv-peers. Every measurement is a new process, and the
implementations alternate, so that background load affects all of them.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from statistics import median

from baselines.workloads import WORKLOADS, NetworkWorkload
from processes import ChildProcessFailure, ProcessResult, print_table, run_baseline, run_locally

Runs = dict[str, list[ProcessResult]]  # of one workload, by implementation

TABDEEP = "tabdeep"
run_tabdeep = partial(run_locally, "tabdeep_runner.py")
NETWORK_IMPLEMENTATIONS: dict[str, Callable[..., ProcessResult]] = {
    TABDEEP: run_tabdeep,
    "rejax": partial(run_baseline, "rejax_baseline.py"),
    "sb3": partial(run_baseline, "sb3_baseline.py"),
    "skrl": partial(run_baseline, "skrl_baseline.py"),
    "torchrl": partial(run_baseline, "torchrl_baseline.py"),
    "tabdeep-cuda": partial(run_tabdeep, "--device", "cuda"),
    "sb3-cuda": partial(run_baseline, "sb3_cuda_baseline.py"),
}
TABLE_IMPLEMENTATIONS = {TABDEEP: run_tabdeep, "plain-loop": partial(run_locally, "plain_loop.py")}
IMPLEMENTATIONS = NETWORK_IMPLEMENTATIONS | TABLE_IMPLEMENTATIONS


def measure_workload(name: str, options: argparse.Namespace) -> tuple[Runs, int]:
    """Return the workload's runs and its failure count. A failure keeps the other results."""
    is_network = isinstance(WORKLOADS[name], NetworkWorkload)
    supported = NETWORK_IMPLEMENTATIONS if is_network else TABLE_IMPLEMENTATIONS
    selected = [key for key in supported if key in options.implementations]
    runs, failure_count = defaultdict(list), 0
    for round_index in range(options.rounds):
        for key in reversed(selected) if round_index % 2 else selected:
            try:
                run = supported[key](name, "--seed", round_index, "--seconds", options.seconds)
            except ChildProcessFailure as failure:
                print(failure, file=sys.stderr)
                failure_count += 1
                continue
            runs[key].append(run)
            print(f"{name}, {key}: {compute_rate([run]):,.0f} frames/s", file=sys.stderr)
    return dict(runs), failure_count


def compute_rate(runs: list[ProcessResult]) -> float:
    return median(run.output["frames_per_second"] for run in runs)


def format_speed_rows(name: str, runs: Runs) -> Iterator[list[str]]:
    for implementation, results in runs.items():
        rates = [compute_rate([run]) for run in results]
        yield [
            implementation,
            f"{median(rates):,.0f}",
            f"{min(rates):,.0f} to {max(rates):,.0f}",
            f"{compute_rate(runs[TABDEEP]) / median(rates):.2f}" if TABDEEP in runs else "",
            f"{max(run.peak_megabytes for run in results):,.0f}",
        ]


def format_target_rows(name: str, runs: Runs) -> Iterator[list[str]]:
    workload = WORKLOADS[name]
    baseline = "rejax" if isinstance(workload, NetworkWorkload) else "plain-loop"
    if {TABDEEP, baseline} <= runs.keys():
        ratio = compute_rate(runs[TABDEEP]) / compute_rate(runs[baseline])
        is_met = "yes" if ratio >= workload.target_ratio else "no"
        yield [baseline, f"{workload.target_ratio:g}", f"{ratio:.2f}", is_met]


@cache
def measure_matmul_flops() -> float:
    return run_locally("matmul_rate.py", "float32").output["flops_per_second"]


def format_flops_rows(name: str, runs: Runs) -> Iterator[list[str]]:
    workload = WORKLOADS[name]
    if isinstance(workload, NetworkWorkload) and TABDEEP in runs:
        updates_per_frame = workload.cycle_updates / workload.cycle_frames
        flops = compute_rate(runs[TABDEEP]) * updates_per_frame * workload.update_flops
        peak = measure_matmul_flops()
        yield [f"{flops / 1e9:,.0f}", f"{peak / 1e9:,.0f}", f"{flops / peak:.0%}"]


def print_results(
    heading: str,
    columns: Sequence[str],
    format_rows: Callable[[str, Runs], Iterable[list[str]]],
    results: dict[str, Runs],
    note: str = "",
) -> None:
    rows = [[name, *row] for name, runs in results.items() for row in format_rows(name, runs)]
    if rows:
        print_table(heading, ["Workload", *columns], rows, note)


def print_report(results: dict[str, Runs]) -> None:
    columns = ["Implementation", "Median", "Range", f"{TABDEEP} / this", "Peak MB"]
    print_results("Frames a second in steady state", columns, format_speed_rows, results)
    print_results("Targets", ["Baseline", "Target", "Ratio", "Met"], format_target_rows, results)
    print_results(
        "tabdeep's arithmetic",
        ["GFLOPS", "Large matrix products", "Fraction"],
        format_flops_rows,
        results,
        note="GFLOPS are the updates' nominal operations over the whole training time. They\n"
        "include operations that tabdeep skips, such as those on repeated observations.",
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    on_cpu = [name for name in IMPLEMENTATIONS if not name.endswith("-cuda")]
    parser.add_argument("--implementations", nargs="+", choices=IMPLEMENTATIONS, default=on_cpu)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (default: %(default)s)")
    parser.add_argument(
        "--seconds", type=float, default=1.0, help="of each timed window (default: %(default)s)"
    )
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.seconds < float("inf"):
        parser.error("--rounds and --seconds must be positive")
    return options


def main() -> None:
    options = parse_options()
    measurements = {name: measure_workload(name, options) for name in options.workloads}
    print_report({name: runs for name, (runs, _) in measurements.items()})
    if failure_count := sum(count for _, count in measurements.values()):
        sys.exit(f"{failure_count} runs failed, and are missing from the tables")


if __name__ == "__main__":
    main()
