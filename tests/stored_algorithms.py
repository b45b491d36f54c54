"""Users' algorithms whose interrupted runs are stored in format 1. Their rules must not change."""

import numpy as np
import torch

from tabdeep.algorithms import DQN, Sarsa


class CuriousDQN(DQN):
    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.predictor = torch.nn.Linear(len(spaces.dimensions), 1)
        self.predictor_optimizer = torch.optim.Adam(self.predictor.parameters())
        self.action_counts = np.ones(spaces.actions)
        self.bonus_weight = 1.0

    def learn(self, batch):
        error = (self.predictor(batch["observation"]) - batch["next", "reward"]).square()
        self.predictor_optimizer.zero_grad()
        error.mean().backward()
        self.predictor_optimizer.step()
        np.add.at(self.action_counts, batch["action"].numpy(), 1)
        self.bonus_weight *= 0.9
        batch["next", "reward"] += self.bonus_weight * error.detach() / self.action_counts[0]
        return super().learn(batch)


class CenteredSarsa(Sarsa):
    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.baseline = torch.zeros(())
        self.batch_count = 0

    def learn(self, batch):
        self.batch_count += 1
        self.baseline += (batch["next", "reward"].mean() - self.baseline) / self.batch_count
        batch["next", "reward"] -= self.baseline
        return super().learn(batch)
