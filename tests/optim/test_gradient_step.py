from types import SimpleNamespace

import pytest
import torch
from helpers import make_small_settings, make_trainer

from tabdeep.optim import GradientStep


def test_deduplication_gives_the_gradient_of_the_whole_minibatch():
    trainer = make_trainer(**make_small_settings("ppo", batch_frames=512, width=256, capture=False))
    algorithm, gradients, row_counts = trainer.algorithm, [], []
    samples = algorithm.compute_advantages(next(iter(trainer.collector)))
    optimizer = SimpleNamespace(parameters=algorithm.optimizer.parameters, step=gradients.append)
    algorithm.model.head.register_forward_hook(lambda *call: row_counts.append(len(call[-1])))
    for networks in ([algorithm.model, algorithm.critic], []):
        update = GradientStep(
            algorithm.compute_loss, optimizer, trainer.settings, algorithm.spaces, networks
        )
        update(samples)
    actual, expected = (torch.cat([part.ravel() for part in parts]) for parts in gradients)
    assert row_counts[0] < row_counts[1] == 512
    assert expected.norm() > 0
    assert (actual - expected).norm() == pytest.approx(0, abs=1e-4 * expected.norm().item())
