"""Kill a run at random times. It must always open, resume, and end as an uninterrupted run does."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tabdeep

# Saving after every batch puts most of the kills in the middle of a save.
SETTINGS = {"algo": "dqn", "width": 32, "batch_frames": 256, "minibatch_size": 128, "updates": 2}
SETTINGS |= {"replay_size": 5_000, "eval_episodes": 10, "threads": 1, "save_every": 0}
FRAMES_PER_KILL = 8_192


def kill_run(run_directory: Path, settings: dict[str, object], seconds: float) -> bool:
    """Whether the run was still going when it was killed."""
    flags = [f"--{name}={value}" for name, value in settings.items()]
    path_option = "--resume" if (run_directory / "config.yaml").exists() else "--out"
    command = [sys.executable, "-m", "tabdeep", "train", path_option, str(run_directory), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        if not child.stdout.readline().startswith("Training"):
            sys.exit("The run did not resume.")
        time.sleep(seconds)
        is_running = child.poll() is None
        child.kill()
    for name in ("agent.safetensors", "best.safetensors"):
        if (run_directory / name).exists():
            tabdeep.load(run_directory / name)
    return is_running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, rng = parser.parse_args().kills, random.Random(0)
    settings = SETTINGS | {"frames": FRAMES_PER_KILL * kills}
    with tempfile.TemporaryDirectory() as temporary_directory:
        killed, uninterrupted = (
            Path(temporary_directory, "killed"),
            Path(temporary_directory, "uninterrupted"),
        )
        kill_count = mid_write_count = 0
        for _ in range(kills):
            kill_count += kill_run(killed, settings, rng.uniform(0, 0.6))
            mid_write_count += len([path.unlink() for path in killed.glob(".tmp-*")])
        for run_directory, path_option in ((killed, "resume"), (uninterrupted, "out")):
            tabdeep.train(
                **{path_option: run_directory}, **settings | {"save_every": 60}, quiet=True
            )
        names = ("agent.safetensors", "best.safetensors", "episodes.csv")
        is_equal = all(
            (killed / name).read_bytes() == (uninterrupted / name).read_bytes() for name in names
        )
    print(f"{kill_count} kills hit the run, {mid_write_count} of them while it wrote a file.")
    print(f"The killed run's agents and episodes equal the uninterrupted run's: {is_equal}")
    sys.exit(not is_equal or kill_count < kills)


if __name__ == "__main__":
    main()
