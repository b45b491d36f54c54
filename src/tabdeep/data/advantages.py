"""Generalized advantage estimation, by TorchRL's `GAE`."""

from tensordict import TensorDict
from torchrl.objectives.value import GAE

from tabdeep.acceleration.capture import Function
from tabdeep.acceleration.compilation import accelerate
from tabdeep.config import PPOSettings
from tabdeep.utils.tensor_batch import TensorBatch, flatten_batch

MIN_ENVS_TO_LOOP = 8
MAX_STEPS_TO_CAPTURE = 64
# TorchRL's vectorized form drops the terms with a weight below 1e-7, and fails if none is left.
MIN_VECTORIZED_DECAY = 1.01e-7


def make_advantage_estimator(settings: PPOSettings) -> Function:
    """Return a function that computes GAE(gamma, gae_lambda).

    It takes `state_value`, and `state_value`, `reward`, `done` and `terminated` under `next`, each
    [num_envs, num_steps, 1]. It returns `state_value`, `advantage` and `value_target`, each
    [num_envs * num_steps, 1].
    """
    # A loop over steps can be captured. A long one is fast only if many environments share a step.
    is_short = settings.batch_frames <= MAX_STEPS_TO_CAPTURE * settings.num_envs
    decay = settings.gamma * settings.gae_lambda
    uses_loop = is_short or settings.num_envs >= MIN_ENVS_TO_LOOP or decay < MIN_VECTORIZED_DECAY
    gae = GAE(
        gamma=settings.gamma,
        lmbda=settings.gae_lambda,
        value_network=None,
        vectorized=not uses_loop,
    )

    def estimate_advantages(columns: TensorBatch) -> TensorBatch:
        batch = TensorDict(columns, batch_size=columns["state_value"].shape[:2])
        return flatten_batch(gae(batch), "state_value", "advantage", "value_target")

    return accelerate(estimate_advantages, settings) if is_short else estimate_advantages
