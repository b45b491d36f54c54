"""Train the run `killed` with the given flags, and kill it repeatedly after random CPU times.

Each attempt is a fork, because a new interpreter would spend seconds importing torch.
"""

import multiprocessing
import random
import signal
import sys
from pathlib import Path

import tabdeep
from tabdeep.cli import main
from tabdeep.training.run_writer import RunWriter

KILL_COUNT = 5
MAX_CPU_SECONDS = 0.03


def train_until_killed(flags, cpu_seconds):
    """SIGPROF has no handler, so it ends the process at once, as SIGKILL does."""
    save = RunWriter.save

    def save_and_start_timer(writer):
        save(writer)
        RunWriter.save = save
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)

    RunWriter.save = save_and_start_timer
    directory_flag = "--resume" if Path("killed").exists() else "--out"
    # Saving after every batch puts most of the kills in the middle of a save.
    main(["train", directory_flag, "killed", *flags, "--save-every=0"])


if __name__ == "__main__":
    flags, rng = sys.argv[1:], random.Random(0)
    assert main(["train", "--out", "uninterrupted", *flags]) == 0
    for _ in range(KILL_COUNT):
        child = multiprocessing.get_context("fork").Process(
            target=train_until_killed, args=(flags, rng.uniform(0.001, MAX_CPU_SECONDS))
        )
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGPROF
        for name in ("agent.safetensors", "best.safetensors"):
            tabdeep.load(Path("killed", name))
