"""Seconds, peak memory and scores of `tabdeep compare` on users' environments.

The only flags select five seeds that the presets were not tuned on.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import psutil
from processes import FIRST_SEED, print_table

ENVIRONMENTS_DIRECTORY = Path(__file__).with_name("environments")
sys.path.insert(0, str(ENVIRONMENTS_DIRECTORY))

import course_envs  # noqa: E402
import project_envs  # noqa: E402
from finite_env import FiniteEnv, compute_normalized_return  # noqa: E402

import tabdeep  # noqa: E402

ENV_CLASSES = {env.__name__: env for env in (*course_envs.ENV_CLASSES, *project_envs.ENV_CLASSES)}
POLL_SECONDS = 0.5


def run_and_measure(command: list[str]) -> tuple[float, float]:
    """Return the seconds, and the peak megabytes of the process and its workers together."""
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=ENVIRONMENTS_DIRECTORY, stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            members = (process, *process.children(recursive=True))
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in members))
        time.sleep(POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak_bytes / 1e6


def compute_scores(env: FiniteEnv, study_directory: Path) -> dict[str, list[float]]:
    scores = defaultdict(list)
    with (study_directory / "results.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            agent = tabdeep.load(study_directory / row["folder"])
            scores[row["algo"]].append(compute_normalized_return(env, agent))
    return scores


def measure_study(env_class: type[FiniteEnv]) -> list[str]:
    name = f"{env_class.__module__}:{env_class.__name__}"
    with tempfile.TemporaryDirectory() as study_directory:
        command = ["-m", "tabdeep", "compare", "--env", name, "--out", study_directory]
        seeds = [str(seed) for seed in range(FIRST_SEED, FIRST_SEED + 5)]
        seconds, megabytes = run_and_measure([sys.executable, *command, "--seeds", *seeds])
        scores = compute_scores(env_class(), Path(study_directory))
    means = ", ".join(
        f"{algo} {fmean(values):.3f} ({min(values):.3f})" for algo, values in scores.items()
    )
    row = [env_class.__name__, f"{seconds:.0f}", f"{megabytes:,.0f}", means]
    print(*row, file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = [env.__name__ for env in course_envs.ENV_CLASSES]
    parser.add_argument("--envs", nargs="+", choices=ENV_CLASSES, default=default)
    rows = [measure_study(ENV_CLASSES[name]) for name in parser.parse_args().envs]
    print_table(
        "The default study", ["Environment", "Seconds", "Peak MB", "Mean scores (lowest)"], rows
    )


if __name__ == "__main__":
    main()
