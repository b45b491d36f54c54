import copy
import random

import numpy as np
import pytest
import torch
from acceleration import user_losses
from helpers import are_tensors_equal, make_small_settings, make_trainer, train_to_completion

from tabdeep.acceleration.capture import CALLS_BEFORE_CAPTURE, CapturedFunction
from tabdeep.acceleration.compilation import CompiledFunction

BATCH_COUNT = 66
EXECUTION_MODES = {"capture": False}, {"capture": True, "compile": False}, {"capture": True}


@pytest.fixture
def train_variant(monkeypatch):
    def train(definition, **settings):
        get_scale, switch = definition() if callable(definition) else definition
        namespace = {"get_scale": get_scale, "switch": switch, "__module__": user_losses.__name__}
        variant = type("Variant", (user_losses.Scaled,), namespace)
        monkeypatch.setattr(user_losses, "Variant", variant, raising=False)
        monkeypatch.setattr(user_losses, "SCALE", 1.0)
        monkeypatch.setitem(user_losses.CONFIG, "scale", 1.0)
        random.seed(0)
        np.random.seed(0)
        algo = "acceleration.user_losses:Variant"
        return train_to_completion(
            **make_small_settings(algo, frames=64 * BATCH_COUNT, eval_episodes=0, **settings)
        ).algorithm

    return train


@pytest.mark.parametrize("name", user_losses.GUARDED)
def test_late_change_is_followed_and_captured_again(train_variant, name):
    expected, captured, compiled = (
        train_variant(user_losses.GUARDED[name], **options) for options in EXECUTION_MODES
    )
    assert torch.equal(captured.model.weight, expected.model.weight)
    torch.testing.assert_close(compiled.model.weight, expected.model.weight)
    for algorithm in (captured, compiled):
        (graph,) = algorithm.update.step.graphs.values()
        assert 0 < graph.call_count <= BATCH_COUNT - user_losses.SWITCH_UPDATE + 1


@pytest.mark.parametrize("name", user_losses.UNGUARDABLE)
def test_impure_loss_matches_eager(train_variant, name):
    definition = user_losses.UNGUARDABLE[name], user_losses.Scaled.switch
    expected, captured, compiled = (
        train_variant(definition, **options) for options in EXECUTION_MODES
    )
    assert torch.equal(captured.model.weight, expected.model.weight)
    torch.testing.assert_close(compiled.model.weight, expected.model.weight)
    assert not compiled.update.step.graphs
    for algorithm in (captured, compiled):
        assert getattr(algorithm, "tensor_count", BATCH_COUNT) == BATCH_COUNT


@pytest.mark.parametrize("batch_count", [1, 3, 10])
def test_loss_with_a_changing_python_value_resumes_exactly(batch_count):
    algo = "acceleration.user_losses:AnnealedSoftQ"
    settings = make_small_settings(algo, final_epsilon=None, eval_episodes=0, capture=True)
    uninterrupted, interrupted = train_to_completion(**settings), make_trainer(**settings)
    for _ in zip(range(batch_count), interrupted.run(), strict=False):
        pass
    state, resumed = copy.deepcopy(interrupted.state_dict()), make_trainer(**settings)
    resumed.load_state_dict(state)
    for _ in resumed.run():
        pass
    assert torch.equal(resumed.algorithm.model.weight, uninterrupted.algorithm.model.weight)


@pytest.mark.parametrize(("name", "base"), [("SoftQ", "qlearning"), ("NormalizedDQN", "dqn")])
def test_pure_user_loss_is_replayed(name, base):
    settings = make_small_settings(base, frames=2560, eval_episodes=0) | {
        "algo": f"acceleration.user_losses:{name}"
    }
    expected, captured, compiled = (
        train_to_completion(**settings, **options).algorithm for options in EXECUTION_MODES
    )
    assert are_tensors_equal(captured.model.state_dict(), expected.model.state_dict())
    weights = [algorithm.model.state_dict() for algorithm in (compiled, expected)]
    torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-3)
    for algorithm in (captured, compiled):
        assert any(graph.call_count for graph in algorithm.update.step.graphs.values())


@pytest.mark.parametrize("wrap", [CapturedFunction, CompiledFunction])
def test_capture_keeps_in_place_change_of_input(wrap):
    captured = wrap(lambda inputs: {"y": inputs["x"].mul_(2).sum()})
    for _ in range(CALLS_BEFORE_CAPTURE + 2):
        x = torch.ones(2)
        assert captured({"x": x})["y"] == 4 and x.tolist() == [2, 2]


@pytest.mark.parametrize("wrap", [CapturedFunction, CompiledFunction])
def test_capture_keeps_printing(wrap, capsys):
    captured = wrap(lambda inputs: print("call") or {"y": inputs["x"].sum()})
    for _ in range(40):
        captured({"x": torch.ones(2)})
    assert capsys.readouterr().out.count("call") == 40


@pytest.mark.parametrize("wrap", [CapturedFunction, CompiledFunction])
def test_capture_distinguishes_dtypes(wrap):
    captured = wrap(lambda inputs: {"y": inputs["x"] * 2})
    for _ in range(CALLS_BEFORE_CAPTURE + 2):
        captured({"x": torch.ones(1, dtype=torch.int64)})
    assert captured({"x": torch.tensor([0.25])})["y"] == 0.5
