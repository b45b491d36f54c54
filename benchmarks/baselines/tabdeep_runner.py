"""tabdeep on a workload, through its public call. Steady state is the second half of the run."""

import csv
import math
import tempfile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from timing import make_argument_parser, print_result
from workloads import DQN, PPO, WORKLOADS, NetworkWorkload, Workload

import tabdeep

LOG_ROWS = 8


def compute_budget(workload: Workload, seconds: float) -> int:
    """Frames for two halves of whole cycles, the first of which holds all the warming up."""
    half = max(workload.budget * seconds, workload.budget / 2, workload.untimed_frames)
    return 2 * workload.cycle_frames * math.ceil(half / workload.cycle_frames)


def measure_second_half(metrics: Path) -> tuple[int, float]:
    with metrics.open(encoding="utf-8", newline="") as file:
        rows = [(int(row["frames"]), float(row["seconds"])) for row in csv.DictReader(file)]
    last_frames, last_seconds = rows[-1]
    earlier = [row for row in rows if row[0] < last_frames] or [(0, 0.0)]
    frames, seconds = min(earlier, key=lambda row: abs(row[0] - last_frames / 2))
    return last_frames - frames, last_seconds - seconds


def check_preset(workload: NetworkWorkload, config: dict[str, Any]) -> None:
    """Refuse a timing if the `classic` preset does other work than the baselines were given."""
    expected = {
        "num_envs": workload.num_envs,
        "batch_frames": workload.cycle_frames,
        "minibatch_size": workload.minibatch,
        "width": workload.hidden[0],
        "depth": len(workload.hidden),
        "activation": workload.activation,
    }
    if isinstance(workload, PPO):
        expected |= {"epochs": workload.epochs}
    if isinstance(workload, DQN):
        expected |= {"updates": workload.cycle_updates, "warmup_frames": workload.warmup_frames}
    if mismatches := {name: value for name, value in expected.items() if config[name] != value}:
        raise RuntimeError(f"The preset differs from the workload, which has {mismatches}")


def main() -> None:
    parser = make_argument_parser(__doc__)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    workload = WORKLOADS[options.workload]
    frames = options.frames or compute_budget(workload, options.seconds)
    with tempfile.TemporaryDirectory() as run_directory:
        run = tabdeep.train(
            precision="float32",
            device=options.device,
            frames=frames,
            eval_episodes=0,
            log_every=max(1, frames // LOG_ROWS),
            seed=options.seed,
            out=Path(run_directory, "run"),
            quiet=True,
            **{"algo": workload.algo, "env": workload.task.name, "preset": "classic"}
            | workload.overrides,
        )
        config = YAML(typ="safe").load(run.path / "config.yaml")
        if isinstance(workload, NetworkWorkload):
            check_preset(workload, config)
        print_result(
            *measure_second_half(run.path / "metrics.csv"),
        )


if __name__ == "__main__":
    main()
