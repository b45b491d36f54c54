"""Default runs against another installation of tabdeep, and beside a busy core.

python benchmarks/regression.py OTHER_CHECKOUT/.venv/bin/python
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from statistics import median

from processes import FIRST_SEED, print_table, run_training

CASES = [
    *((env, algo) for env in ("gridworld", "mountaincar") for algo in ("dqn", "ppo")),
    *((env, algo) for env in ("CartPole-v1", "Acrobot-v1") for algo in ("qlearning", "dqn", "ppo")),
]


def compare_installations(env: str, algo: str, other_python: str, seeds: range) -> list[str]:
    measurements = defaultdict(list)
    for seed in seeds:
        for python in (other_python, sys.executable):
            summary, result = run_training(env, algo, "--seed", seed, python=python)
            measurements[python].append(
                (summary["train_seconds"], result.seconds, summary["evaluation"]["return_mean"])
            )
    other, current = (map(median, zip(*rows, strict=True)) for rows in measurements.values())
    row = [env, algo, *(f"{a:.1f}; {b:.1f}" for a, b in zip(other, current, strict=True))]
    print(*row, file=sys.stderr)
    return row


def measure_beside_busy_core(seeds: range) -> list[str]:
    """Return the default PPO run's training seconds, those with one thread, and their ratio."""
    seconds = defaultdict(list)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            for seed in seeds:
                for flags in ((), ("--threads", 1)):
                    summary, _ = run_training("gridworld", "ppo", "--seed", seed, *flags)
                    seconds[flags].append(summary["train_seconds"])
        finally:
            busy_process.kill()
    default, one_thread = map(median, seconds.values())
    return [f"{default:.1f}", f"{one_thread:.1f}", f"{default / one_thread:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other_python", help="the interpreter of the other installation")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    rows = [compare_installations(*case, options.other_python, seeds) for case in CASES]
    header = ["Task", "Algorithm", "Training seconds", "Command seconds", "Return"]
    print_table("Medians: the other installation; this one", header, rows)
    header = ["Default", "--threads 1", "Ratio"]
    print_table("Training seconds beside a busy core", header, [measure_beside_busy_core(seeds)])


if __name__ == "__main__":
    main()
