"""DQN."""

from typing import Any

import torch
from tensordict import TensorDictBase

from tabdeep.algorithms.value_based import (
    TDLoss,
    ValueAlgorithm,
    gather_action_values,
    mask_next_actions,
)
from tabdeep.checkpoint.reflection import is_user_defined
from tabdeep.config import DQNSettings
from tabdeep.data.replay_buffer import NStepReplayBuffer
from tabdeep.data.target_table import make_target_network
from tabdeep.envs.spaces import Spaces
from tabdeep.models import MLP, QTable
from tabdeep.models.custom import wrap_for_loss
from tabdeep.models.operations import get_device
from tabdeep.optim import GradientStep
from tabdeep.optim.model_optimizer import make_optimizer
from tabdeep.optim.update_schedule import UpdateSchedule
from tabdeep.utils.tensor_batch import TensorBatch

LOSS_FUNCTIONS = {"huber": "smooth_l1", "squared": "l2"}


class DQN(ValueAlgorithm):
    """Q-learning on minibatches from a replay buffer, with targets from a delayed copy Q⁻ of Q.

        y = r + γ max_a' Q⁻(s', a'),   or with `double`   y = r + γ Q⁻(s', argmax_a' Q(s', a'))
        minimize the Huber or squared loss of y - Q(s, a)
        every `target_every` frames:   Q⁻ ← (1 - τ) Q⁻ + τ Q

    Mnih et al., Human-level Control through Deep Reinforcement Learning, Nature 518 (2015).
    Van Hasselt et al., Deep Reinforcement Learning with Double Q-learning, AAAI (2016).
    """

    Settings = DQNSettings
    settings: DQNSettings
    checkpoint_fields = {
        **ValueAlgorithm.checkpoint_fields,
        "replay": "replay",
        "optimizer": "optimizer",
        "td_target_network": "td_target_network",
        "frames_seen": "update_schedule",
    }

    def __init__(self, settings: DQNSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.replay = NStepReplayBuffer(settings, spaces)
        learning_rate = self.make_schedule("learning_rate", get_device(self.model))
        self.optimizer = make_optimizer([self.model], settings, learning_rate.tensor)
        self.reduce_losses = self.optimizer.reduce_losses
        self.td_target_network = make_target_network(
            self.model, settings, is_user_defined(type(self))
        )
        self.td_loss = TDLoss(
            wrap_for_loss(self.model), settings.gamma, LOSS_FUNCTIONS[settings.loss]
        )
        networks = (
            [self.model, self.td_target_network.q_function] if isinstance(self.model, MLP) else []
        )
        self.update = GradientStep(self.compute_loss, self.optimizer, settings, spaces, networks)
        self.update_schedule = UpdateSchedule(
            settings, self.update_from_replay, self.td_target_network.update
        )

    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        observations = samples["next", "observation"]
        target_values = self.td_target_network.q_function(observations)
        if not self.settings.double:
            return mask_next_actions(target_values, samples).amax(-1)
        best_actions = mask_next_actions(self.model(observations), samples).argmax(-1)
        return gather_action_values(target_values, best_actions)

    def learn(self, batch: TensorDictBase) -> TensorBatch:
        self.update_statistics(batch)
        self.replay.add(batch)
        return self.update_schedule.run_due_updates(batch.numel(), self.replay.size)

    def update_from_replay(self) -> TensorBatch:
        return self.update(self.replay.sample(self.settings.minibatch_size))

    def compute_loss(self, samples: TensorDictBase) -> TensorBatch:
        self.prepare_targets(samples)
        losses = self.td_loss(samples)
        if isinstance(self.model, QTable) and self.settings.loss == "squared":
            losses = losses / 2  # so that an entry moves α times its error, as under Huber's loss
        return {"loss": self.reduce_losses(losses, samples["observation"], samples["action"])}

    def load_weights(self, state_dict: dict[str, Any]) -> None:
        super().load_weights(state_dict)
        self.td_target_network.load_state_dict(state_dict)
