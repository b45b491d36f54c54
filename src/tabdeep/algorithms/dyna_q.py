"""Dyna-Q."""

import torch
from tensordict import TensorDictBase

from tabdeep.acceleration.loop import CapturedLoop
from tabdeep.algorithms.q_learning import QLearning
from tabdeep.config.algorithms import DynaQSettings
from tabdeep.data.collector import compute_steps_per_batch
from tabdeep.data.sample_model import SampleModel
from tabdeep.envs.spaces import Spaces
from tabdeep.models import QTable
from tabdeep.utils.tensor_batch import TensorBatch


class DynaQ(QLearning):
    """Q-learning that also plans, on transitions from a learnt model of the task.

        Q-learning's update on (s, a, r, s')
        Model(s, a) ← r, s'
        `planning_steps` times: Q-learning's update on a random visited (s, a) and Model(s, a)

    The model keeps only the latest outcome of each pair, so it is exact for a deterministic task.

    Sutton, Integrated Architectures for Learning, Planning, and Reacting Based on Approximating
    Dynamic Programming, ICML (1990).
    """

    Settings = DynaQSettings
    checkpoint_fields = {**QLearning.checkpoint_fields, "sample_model": "sample_model"}

    def __init__(self, settings: DynaQSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.sample_model = SampleModel(spaces, settings.seed)
        self.planning_loop = CapturedLoop(self.plan, settings)

    def learn(self, batch: TensorDictBase) -> TensorBatch:
        losses = super().learn(batch)
        samples = self.prepare_batch(batch)
        self.sample_model.record(self.identify_states(samples["observation"]), samples)
        self.planning_loop(self.settings.planning_steps)
        return losses

    def plan(self) -> None:
        """Take one planning step, on as many transitions as a batch has."""
        num_envs = self.settings.num_envs
        count = num_envs * compute_steps_per_batch(self.settings.batch_frames, num_envs)
        self.update(self.sample_model.sample(count))

    def identify_states(self, observations: torch.Tensor) -> torch.Tensor:
        """Return integers [batch, n] that are equal where `model` cannot tell states apart."""
        if isinstance(self.model, QTable):
            return self.model.find_rows(observations, insert=True)
        return observations.view(torch.int32)
