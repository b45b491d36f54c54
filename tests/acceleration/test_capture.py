import pytest
import torch
from helpers import ALGORITHMS, are_tensors_equal, make_small_settings, train_to_completion

from tabdeep.acceleration.capture import CALLS_BEFORE_CAPTURE, MAX_GRAPHS, CapturedFunction

WIDE = {"width": 256, "minibatch_size": 128, "batch_frames": 128, "frames": 128 * 24}
SETTINGS = [
    *(make_small_settings(algo, frames=2560) for algo in ALGORITHMS),
    make_small_settings("qlearning", env="mountaincar", bins=300, frames=2560),
    make_small_settings(
        "dqn", env="mountaincar", double=True, dueling=True, n_step=3, target_tau=0.1
    ),
    make_small_settings("dqn", env="Taxi-v4", activation="silu", loss="squared"),
    make_small_settings("dqn", env="CartPole-v1", activation="elu"),
    make_small_settings(
        "ppo", env="mountaincar", value_clip=0.2, normalize_rewards=True, scale_inputs="running"
    ),
    make_small_settings("ppo", env="CartPole-v1", num_envs=8, frames=2560),
    make_small_settings("dqn", precision="bfloat16", **WIDE),
    make_small_settings("ppo", precision="bfloat16", learning_rate=2e-3, **WIDE),
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda s: f"{s['algo']}-{s.get('env')}")
def test_captured_update_has_the_eager_bits(settings):
    captured = train_to_completion(**settings, compile=False)
    eager = train_to_completion(**settings, capture=False)
    step = captured.algorithm.update.step
    assert any(graph.call_count for graph in step.graphs.values()) and not step.failures
    assert not eager.algorithm.update.step.graphs
    assert are_tensors_equal(*(t.algorithm.model.state_dict() for t in (captured, eager)))
    assert captured.losses == eager.losses


def compute_results(function, capture, sizes):
    torch.manual_seed(0)
    total = torch.zeros(())
    captured = CapturedFunction(lambda inputs: {"y": function(inputs["x"], total)}, capture)
    return [captured({"x": torch.randn(size)})["y"].tolist() for size in sizes], total.item()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, total: torch.tensor(1.0).add_(x.sum()),
        lambda x, total: torch.zeros(3)[1:].add_(x[1:]) * 2,
        lambda x, total: (torch.rand(3), total.add_(x[0]), x + torch.rand(3))[-1],
        lambda x, total: x[x > 0].sum(),
        lambda x, total: x.sort().values + total,
    ],
    ids=[
        "new tensor",
        "changed view",
        "randomness and side effect",
        "varying shape",
        "two results",
    ],
)
def test_capture_matches_eager(function):
    sizes = [3] * (CALLS_BEFORE_CAPTURE + 10)
    assert compute_results(function, True, sizes) == compute_results(function, False, sizes)


def test_graph_count_is_limited():
    captured = CapturedFunction(lambda inputs: {"y": inputs["x"].sum()})
    for size in [size for size in range(1, 9) for _ in range(CALLS_BEFORE_CAPTURE + 1)] * 2:
        assert captured({"x": torch.ones(size)})["y"] == size
    assert len(captured.graphs) == MAX_GRAPHS
