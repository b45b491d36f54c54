"""Returns and seconds of the presets, on seeds that they were not tuned on.

The suite `third-party` needs the packages box2d and minigrid. Runs use one thread each.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from processes import FIRST_SEED, print_table

sys.path.insert(0, str(Path(__file__).with_name("environments")))

import course_envs
import project_envs
from finite_env import FiniteEnv, compute_normalized_return

import tabdeep

ALGORITHMS = ("qlearning", "dqn", "ppo")
DOOR_KEY = {
    "env": "minigrid:MiniGrid-DoorKey-5x5-v0",
    "wrappers": ["minigrid.wrappers:ImgObsWrapper"],
}


class Case(NamedTuple):
    settings: dict[str, Any]
    target: float | None = None


def make_exact_cases(env_classes: tuple[type[FiniteEnv], ...]) -> list[Case]:
    return [Case({"env": env, "algo": algo}, 0.98) for env in env_classes for algo in ALGORITHMS]


SUITES = {
    "course": make_exact_cases(course_envs.ENV_CLASSES),
    "projects": make_exact_cases(project_envs.ENV_CLASSES),
    "acrobot": [
        Case({"env": "Acrobot-v1", "algo": "dqn"}, -76.6),
        Case({"env": "Acrobot-v1", "algo": "ppo"}, -73.5),
    ],
    "third-party": [
        Case({"env": "LunarLander-v3", "algo": "dqn"}, 200),
        Case({"env": "LunarLander-v3", "algo": "ppo"}, 242),
        Case(DOOR_KEY | {"algo": "qlearning"}, 0.95),
        Case(DOOR_KEY | {"algo": "ppo"}, 0.95),
    ],
    "models": [
        Case({"env": "mountaincar", "algo": algo, "model": model}, -115)
        for algo in ("qlearning", "sarsa", "dqn", "ppo")
        for model in ("table", "tiles", "mlp")
    ],
    "tiles": [
        Case(
            {"env": "mountaincar", "algo": "sarsa", "model": "tiles"}
            | {"preset": "frugal", "frames": 30_000},
            -105,
        )
    ],
    "gymnasium": [
        Case({"env": env, "algo": algo})
        for env in ("FrozenLake-v1", "Taxi-v4", "CartPole-v1")
        for algo in ALGORITHMS
    ],
    "classic": [
        Case({"env": env, "algo": algo, "preset": "classic"})
        for env, algorithms in (("gridworld", ALGORITHMS[:2]), ("mountaincar", ALGORITHMS))
        for algo in algorithms
    ],
}


def run_case(case: Case, seed: int) -> tuple[float, float]:
    """Return the run's score and its seconds. A `FiniteEnv` has an exact, normalised score."""
    env = case.settings["env"]
    with tempfile.TemporaryDirectory() as run_directory:
        start = time.perf_counter()
        run = tabdeep.train(**case.settings, seed=seed, threads=1, out=run_directory, quiet=True)
        seconds = time.perf_counter() - start
        if isinstance(env, str):
            return run.evaluation["return_mean"], seconds
        return compute_normalized_return(env(), tabdeep.load(run)), seconds


def format_row(case: Case, results: list[tuple[float, float]]) -> list[str]:
    scores, seconds = zip(*results, strict=True)
    success_count = sum(score >= (case.target or 0) for score in scores)
    return [
        " ".join(getattr(value, "__name__", str(value)) for value in case.settings.values()),
        f"{median(scores):.4g}",
        ", ".join(f"{score:.4g}" for score in scores),
        "" if case.target is None else f"{case.target:g}: {success_count} of {len(scores)}",
        f"{median(seconds):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        for suite in options.suites:
            pending = [(case, pool.map(partial(run_case, case), seeds)) for case in SUITES[suite]]
            rows = []
            for case, results in pending:
                rows.append(format_row(case, list(results)))
                print(*rows[-1], file=sys.stderr, flush=True)
            print_table(suite, ["Case", "Median", "Each seed", "Target", "Seconds"], rows)


if __name__ == "__main__":
    main()
