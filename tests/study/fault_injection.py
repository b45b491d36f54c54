"""Q-learning that fails or slows down as environment variables specify."""

import os
import signal
import sys
import time
from pathlib import Path

from tabdeep.algorithms.q_learning import QLearning


class FaultyQLearning(QLearning):
    def learn(self, batch):
        seed = str(self.settings.seed)
        if "RAISE_ON_SEED" in os.environ:
            print("γ", flush=True)  # must neither fail nor corrupt a worker's replies
        if os.environ.get("EXIT_ON_SEED") == seed:
            sys.exit(0)
        if os.environ.get("RAISE_ON_SEED") == seed:
            raise ZeroDivisionError("injected")
        if os.environ.get("CRASH_ON_SEED") == seed:
            os._exit(9)
        if "TERMINATE_ONCE" in os.environ and Path(os.environ["TERMINATE_ONCE"]).exists():
            Path(os.environ["TERMINATE_ONCE"]).unlink()
            signal.raise_signal(signal.SIGTERM)
        if (
            "SLOW_WORKER_PID_DIRECTORY" in os.environ
            and seed not in os.environ["EXEMPT_SEEDS"].split()
        ):
            Path(os.environ["SLOW_WORKER_PID_DIRECTORY"], str(os.getpid())).touch()
            time.sleep(0.5)
        return super().learn(batch)
