import pytest
import torch
from helpers import make_trainer

from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.models import MLP, MLPSpec
from tabdeep.models.distributions import FastCategorical
from tabdeep.models.normalization import RunningNormalizer

LINE = Spaces.flat([Dimension(name="x", kind="real", low=None, high=None)], actions=2)


def test_gridworld_networks_have_the_documented_sizes():
    ppo, dqn = (make_trainer(algo=algo, preset="classic").algorithm for algo in ("ppo", "dqn"))
    sizes = [
        sum(map(torch.numel, item.parameters())) for item in (ppo.model, ppo.critic, dqn.model)
    ]
    assert sizes == [134_660, 133_889, 134_660]


@pytest.mark.parametrize("category_count", [2, 20])
def test_categories_enter_as_one_hot_vectors(category_count):
    category = Dimension(name="c", kind="category", low=-1, high=1)
    spaces = Spaces.flat([*LINE.dimensions, *[category] * category_count], actions=2)
    layer = MLP(spaces, MLPSpec(width=3, depth=1)).inputs
    values, indices = torch.randn(5, 1), torch.randint(3, (5, category_count))
    one_hot = torch.nn.functional.one_hot(indices, 3).flatten(1).float()
    expected = values @ layer.weight + one_hot @ torch.cat(list(layer.rows)) + layer.bias
    torch.testing.assert_close(layer(torch.cat([values, indices - 1], dim=1)), expected)
    assert layer.uses_one_hot == (category_count == 20)


def test_bfloat16_is_close_to_float32_and_used_in_forward_only():
    network, observations = MLP(LINE, MLPSpec(width=256, depth=3)), torch.rand(512, 1)
    expected = network(observations)
    network.training_dtype = torch.bfloat16
    actual = network(observations)
    assert actual.dtype == torch.float32 and 0 < (actual - expected).norm() < 0.03 * expected.norm()
    assert torch.equal(network.compute_outputs(observations), expected)


def test_dueling_adds_centered_advantages_to_the_value():
    network = MLP(LINE, MLPSpec(width=2, depth=1, dueling=True))
    network.head.weight.data.zero_()
    network.head.bias.data = torch.tensor([10.0, 1.0, 3.0])
    assert network(torch.zeros(1, 1)).tolist() == [[9.0, 11.0]]


def test_scale_inputs_bounds_standardizes_the_declared_or_probed_range():
    dimensions = [
        Dimension(name="declared", kind="real", low=-1.2, high=0.6, observed_range=(0, 0.1)),
        Dimension(name="probed", kind="real", low=None, high=None, observed_range=(10, 50)),
    ]
    layer = MLP(Spaces.flat(dimensions, actions=2), MLPSpec(width=1, depth=1)).inputs
    observations = torch.tensor([[-1.2, 50], [-0.3, 30], [0.6, 20]])
    layer.update_statistics(observations)  # must not change fixed statistics
    # The bounds of a uniform distribution are sqrt(3) standard deviations from its mean.
    expected = 3**0.5 * torch.tensor([[-1, 1], [0, 0], [1, -0.5]])
    torch.testing.assert_close(layer.scaling(observations), expected)


def test_running_statistics_equal_those_of_all_samples():
    samples, normalizer = torch.randn(100, 2) * 3 + 5, RunningNormalizer(2)
    for part in samples.split(30):
        normalizer.update_statistics(part)
    assert normalizer.mean.tolist() == pytest.approx(samples.mean(0).tolist())
    assert normalizer.variance.tolist() == pytest.approx(samples.var(0, correction=0).tolist())


def test_fast_categorical_equals_torchs_over_the_legal_actions():
    logits, actions = torch.randn(3, 5, 4) * 20, torch.randint(3, (3, 5))
    actual = FastCategorical(logits, torch.tensor([True, True, True, False]).expand(3, 5, 4))
    expected = torch.distributions.Categorical(logits=logits[..., :3])
    assert torch.allclose(actual.log_prob(actions), expected.log_prob(actions), atol=1e-5)
    assert torch.allclose(actual.entropy(), expected.entropy(), atol=1e-5)
