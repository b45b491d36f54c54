"""Building an algorithm without a task, for updates that are worked by hand."""

from tabdeep.algorithms import Sarsa
from tabdeep.config import get_settings_class, import_algorithm_class
from tabdeep.envs.spaces import Dimension, Spaces

STATE = Dimension(name="state", kind="category", low=0, high=1)
SPACES = Spaces.flat([STATE], actions=2)
MASKED_SPACES = Spaces.flat([STATE], actions=3, masked=True)
REAL_SPACES = Spaces.flat([Dimension(name="x", kind="real", low=0, high=10)], actions=2)


def make_algorithm(algo, spaces=SPACES, model=None, **overrides):
    """It has the declared defaults, and no preset."""
    values = {"frames": 1000, "max_steps": 100, "num_envs": 1, "batch_frames": 1}
    settings = get_settings_class(algo, model)(algo=algo, model=model, **values | overrides)
    return import_algorithm_class(algo)(settings, spaces)


class RecordingSarsa(Sarsa):
    def prepare_batch(self, batch):
        samples = super().prepare_batch(batch)
        copies = {key: column.clone() for key, column in samples.items()}
        self.batches = [*getattr(self, "batches", []), copies]
        return samples
