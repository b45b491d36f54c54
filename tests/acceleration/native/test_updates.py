"""Whole updates of TorchRL's losses, traced through autograd and Adam, against eager PyTorch."""

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torch.distributions import Categorical
from torch.optim.adam import adam
from torchrl.modules import ProbabilisticActor, QValueActor, ValueOperator
from torchrl.objectives import ClipPPOLoss, DQNLoss, SoftUpdate
from torchrl.objectives.value import GAE

BATCH_SIZE, ACTION_COUNT = 48, 3
ACTIVATIONS = [nn.ReLU, nn.Tanh, nn.ELU, nn.SiLU]


def create_network(activation, output_count):
    layers = nn.Linear(2, 24), activation(), nn.Linear(24, 24), activation()
    return nn.Sequential(*layers, nn.Linear(24, output_count))


def create_batch():
    is_done = torch.rand(BATCH_SIZE, 1) < 0.2
    columns = {name: torch.randn(BATCH_SIZE, 1) for name in ("advantage", "value_target")}
    return columns | {
        "observation": torch.randn(BATCH_SIZE, 2),
        "action": torch.randint(ACTION_COUNT, (BATCH_SIZE,)),
        "action_log_prob": -1 - 0.3 * torch.rand(BATCH_SIZE),
        "state_value": torch.randn(BATCH_SIZE, 1),
        ("next", "state_value"): torch.randn(BATCH_SIZE, 1),
        ("next", "observation"): torch.randn(BATCH_SIZE, 2),
        ("next", "reward"): torch.randn(BATCH_SIZE, 1),
        ("next", "done"): is_done,
        ("next", "terminated"): is_done & (torch.rand(BATCH_SIZE, 1) < 0.5),
    }


def assert_update_matches_eager(harness, loss_module):
    parameters = [parameter for parameter in loss_module.parameters() if parameter.requires_grad]
    weights = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(weights, parameters)

    def update(batch, weights, means, mean_squares, step_count):
        values = loss_module(TensorDict(batch, batch_size=BATCH_SIZE))
        loss = sum(value for name, value in values.items() if name.startswith("loss"))
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, parameters)])
        adam(
            [weights], [gradient], [means], [mean_squares], [], [step_count], fused=True,
            grad_scale=(gradient.norm() / 0.1).clamp(min=1), lr=torch.tensor(0.1), beta1=0.9,
            beta2=0.999, eps=1e-8, amsgrad=False, weight_decay=0.0, maximize=False,
        )  # fmt: skip
        return loss, gradient

    state = torch.zeros_like(weights), torch.full_like(weights, 1e-4), torch.tensor(10.0)
    harness.assert_matches_eager(update, create_batch(), weights, *state, atol=1e-7)


@pytest.mark.filterwarnings("ignore:.*target network")
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("loss", "is_double"), [("l2", False), ("smooth_l1", True)])
def test_dqn_update_matches_eager(harness, activation, loss, is_double):
    torch.manual_seed(0)
    network = create_network(activation, ACTION_COUNT)
    actor = QValueActor(network, in_keys=["observation"], action_space="categorical")
    module = DQNLoss(actor, action_space="categorical", loss_function=loss, double_dqn=is_double)
    updater = SoftUpdate(module, tau=0.1)
    assert_update_matches_eager(harness, module)
    targets = list(module.target_value_network_params.values(True, True))
    harness.assert_matches_eager(lambda *_: updater.step(), *targets)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("clip_value", [None, 0.2])
def test_ppo_update_matches_eager(harness, activation, clip_value):
    torch.manual_seed(0)
    logits = TensorDictModule(create_network(activation, ACTION_COUNT), ["observation"], ["logits"])
    actor = ProbabilisticActor(
        logits,
        in_keys=["logits"],
        distribution_class=Categorical,
        distribution_kwargs={"validate_args": False},
        return_log_prob=True,
    )
    critic = ValueOperator(create_network(activation, 1), in_keys=["observation"])
    module = ClipPPOLoss(
        actor, critic, clip_value=clip_value, normalize_advantage=True, functional=False
    )
    assert_update_matches_eager(harness, module)


def test_looped_gae_matches_eager(harness):
    torch.manual_seed(0)
    gae = GAE(gamma=0.9, lmbda=0.8, value_network=None, vectorized=False)

    def estimate(batch):
        result = gae(TensorDict(batch, batch_size=BATCH_SIZE).reshape(8, -1))
        return result["advantage"], result["value_target"]

    batch = {k: v for k, v in create_batch().items() if k not in ("advantage", "value_target")}
    harness.assert_matches_eager(estimate, batch)
