import pytest
import torch
from algorithm_helpers import MASKED_SPACES, REAL_SPACES, make_algorithm
from helpers import are_tensors_equal, make_batch, make_small_settings, train_to_completion


def make_dqn(spaces=REAL_SPACES, model=None, **overrides):
    settings = {"gamma": 0.9, "warmup_frames": 0, "minibatch_size": 1, "loss": "squared"}
    return make_algorithm("dqn", spaces, model, **settings | overrides)


@pytest.mark.parametrize(
    ("double", "columns", "next_value"),
    [
        (False, {"truncated": [True]}, 1000),
        (False, {"terminated": [True]}, 0),
        (False, {"terminated": [True], "truncated": [True]}, 0),
        (False, {"next_action_mask": [True, True, False]}, 10),
        (True, {}, 1000),
        (True, {"next_action_mask": [True, True, False]}, 2),
    ],
)
def test_target_matches_value_worked_by_hand(double, columns, next_value):
    algorithm = make_dqn(MASKED_SPACES, "table", double=double, learning_rate=0.5)
    algorithm.update_schedule.load_state_dict(1)  # past the first copy to the target network
    algorithm.td_target_network.network.weight[1] = torch.tensor([2.0, 10.0, 1000.0])
    algorithm.model.weight.data[1] = torch.tensor([0.0, -1.0, 5.0])
    step = {"action": [0], "reward": [-1], "next_observation": [1]}
    algorithm.learn(make_batch(algorithm.spaces, **step, **columns))
    assert algorithm.model.weight[0, 0].item() == pytest.approx(0.5 * (-1 + 0.9 * next_value))


def test_reward_scale_multiplies_the_reward():
    algorithm = make_dqn(reward_scale=0.25)
    algorithm.optimizer.weights.zero_()  # Q is 0 everywhere
    batch = make_batch(algorithm.spaces, action=[0], reward=[12], terminated=[True])
    assert algorithm.learn(batch)["loss"].item() == pytest.approx((0.25 * 12) ** 2)


def test_normalize_rewards_makes_the_loss_independent_of_their_unit():
    losses = []
    for unit in (1, 1024):
        torch.manual_seed(0)
        algorithm = make_dqn(normalize_rewards=True, batch_frames=128)
        batch = make_batch(algorithm.spaces, action=[0] * 128, reward=[unit] * 128)
        losses.append(algorithm.learn(batch)["loss"])
    assert losses[0] == losses[1] > 0


@pytest.mark.parametrize("tau", [1.0, 0.25])
@pytest.mark.parametrize("model", ["mlp", "tiles"])
def test_target_network_waits_and_then_moves_by_tau(model, tau):
    algorithm = make_dqn(model=model, target_tau=tau, target_every=128, batch_frames=64)
    batch = make_batch(algorithm.spaces, action=[0] * 64, reward=[1] * 64)
    *_, target = algorithm.td_target_network.network.parameters()
    *_, online = algorithm.model.parameters()
    start = target.clone()
    algorithm.learn(batch)
    algorithm.learn(batch)
    assert torch.equal(target, start) and not torch.equal(online, start)
    expected = start + tau * (online - start)
    algorithm.learn(batch)
    assert torch.allclose(target, expected)


@pytest.mark.parametrize("num_envs", [1, 4, 640])
def test_update_count_is_independent_of_num_envs(num_envs):
    trainer = train_to_completion(**make_small_settings("dqn", num_envs=num_envs, n_step=1))
    assert trainer.algorithm.optimizer.step_count == (1280 - 64) * 2 / 64


def test_target_network_shares_the_input_statistics():
    algorithm = make_dqn(scale_inputs="running")
    algorithm.learn(make_batch(algorithm.spaces, observation=[1, 3], action=[0, 0]))
    online, target = (
        algorithm.model.inputs.scaling,
        algorithm.td_target_network.network.inputs.scaling,
    )
    assert target.shift.item() == 2 and are_tensors_equal(target.state_dict(), online.state_dict())
