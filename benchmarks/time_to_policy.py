"""Returns and whole-command seconds of the default presets, beside those of the baselines.

Run this on an idle machine.
"""

import argparse
import sys
from collections import defaultdict
from itertools import product
from statistics import median

from processes import (
    FIRST_SEED,
    ProcessResult,
    print_table,
    run_baseline,
    run_child,
    run_training,
)

GOOD_RETURN = {"gridworld": 414, "mountaincar": -110}
ALGORITHMS = ("qlearning", "dqn", "ppo")


def time_baseline_commands() -> list[list[str]]:
    results = {
        "importing torch and TorchRL": run_child(sys.executable, "-c", "import torchrl"),
        "Stable-Baselines3: the first 65,536 frames of classic GridWorld PPO": run_baseline(
            "sb3_baseline.py", "gridworld-ppo", "--frames", 65_536
        ),
        "rejax: importing, compiling and training classic MountainCar PPO": run_baseline(
            "rejax_baseline.py", "mountaincar-ppo", "--frames", 1_000_000
        ),
    }
    return [[name, f"{result.seconds:.1f}"] for name, result in results.items()]


def format_row(env: str, algo: str, runs: list[tuple[dict, ProcessResult]]) -> list[str]:
    returns = [summary["evaluation"]["return_mean"] for summary, _ in runs]
    return [
        env,
        algo,
        f"{sum(value >= GOOD_RETURN[env] for value in returns)} of {len(runs)}",
        f"{median(returns):.1f}",
        f"{min(returns):.1f}",
        f"{median(summary['train_seconds'] for summary, _ in runs):.1f}",
        f"{median(result.seconds for _, result in runs):.1f}",
        f"{max(result.peak_megabytes for _, result in runs):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seed_count = parser.parse_args().seeds
    cases = list(product(GOOD_RETURN, ALGORITHMS))
    for case in cases:
        run_training(*case, "--frames", 20_000)  # cli_latency.py times the first compilation
    runs = defaultdict(list)
    for seed, case in product(range(FIRST_SEED, FIRST_SEED + seed_count), cases):
        runs[case].append(run_training(*case, "--seed", seed))
        print(seed, *format_row(*case, runs[case][-1:]), file=sys.stderr)
    header = ["Task", "Algorithm", "Good", "Median", "Worst", "Training, s", "Command, s", "MB"]
    print_table("Default presets", header, [format_row(*case, runs[case]) for case in cases])
    print_table("Baselines", ["Command", "Seconds"], time_baseline_commands())


if __name__ == "__main__":
    main()
