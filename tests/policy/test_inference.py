import torch
from helpers import make_small_settings, make_trainer

from tabdeep.models.discretizer import Discretizer
from tabdeep.policy.inference import BatchInference


def test_batch_inference_matches_the_network():
    trainer = make_trainer(**make_small_settings("ppo"))
    network = trainer.algorithm.model
    all_observations = torch.from_numpy(Discretizer(network.spaces).enumerate_states())
    observations = all_observations[torch.randint(8000, (3, 2000))]
    expected = network(observations.flatten(0, 1)).unflatten(0, (3, -1))
    actual = BatchInference(network, trainer.settings)(observations)
    assert torch.allclose(actual, expected, atol=1e-6)


def test_network_is_tabulated_only_for_large_batches():
    inference = make_trainer(algo="ppo").algorithm.policy.inference
    assert inference.get_lookup_table(16, 1) is None
    assert inference.get_lookup_table(16, 512).shape == (8000, 4)
