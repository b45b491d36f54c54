from typing import NamedTuple

import numpy as np
import pytest
import torch

from tabdeep.acceleration import call_trace, loop
from tabdeep.acceleration.compilation import CompiledFunction
from tabdeep.acceleration.loop import CapturedLoop, break_loop, call_python
from tabdeep.config import load_settings
from tabdeep.jit import compiled, get_cached_kernel

SETTINGS = load_settings({"algo": "qlearning"})


class Arguments(NamedTuple):
    matrix: np.ndarray
    nothing: None
    scalars: tuple


@compiled
def add_arguments(arguments, scale, index, totals):
    flag, small, single, double = arguments.scalars
    if index == 50:
        raise KeyError("index 50")
    totals[0] += scale * index + arguments.matrix[1, 0] + flag + small + single + double


@compiled
def break_at_30(index, counters):
    if index == 30:
        break_loop(counters)


@pytest.fixture(autouse=True)
def treat_tests_as_built_in(monkeypatch):
    """A loop that runs a user's code is never captured."""
    monkeypatch.setattr(
        call_trace.CallTrace,
        "has_user_code",
        property(lambda _: False, lambda *_: None),
        raising=False,
    )
    monkeypatch.setattr(get_cached_kernel(add_arguments).py_func, "__module__", "tabdeep.test")


def make_kernel_loop():
    scalars = True, np.int8(-3), np.float32(0.5), 0.25
    arguments = Arguments(np.arange(6.0).reshape(2, 3).T, None, scalars)
    scale, totals = torch.tensor(2.0), torch.zeros(1, dtype=torch.float64)

    def body():
        get_cached_kernel(add_arguments)(arguments, scale, kernel_loop.index, totals)

    kernel_loop = CapturedLoop(body, SETTINGS)
    return kernel_loop, scale, totals


def test_kernel_receives_stored_arguments_and_current_scalars():
    kernel_loop, scale, totals = make_kernel_loop()
    kernel_loop(40)
    scale.fill_(-1.0)
    kernel_loop(5)
    assert kernel_loop.program is not None
    assert totals.item() == 2 * 780 - 10 + 45 * (1 + 1 - 3 + 0.5 + 0.25)


def test_kernel_exception_reaches_the_caller():
    kernel_loop, _, _ = make_kernel_loop()
    with pytest.raises(KeyError, match="index 50"):
        kernel_loop(60)
    assert kernel_loop.program is not None


def test_callback_runs_when_its_condition_holds_until_the_break():
    class Recorder:
        def __init__(self):
            self.indices = []

        def record(self, index):
            self.indices.append(index)

    def body():
        call_python(recorder.record, outer.index, condition=outer.index % 2)
        get_cached_kernel(break_at_30)(outer.index, outer.counters)

    recorder, outer = Recorder(), CapturedLoop(body, SETTINGS)
    outer(1000)
    assert outer.program is not None and recorder.indices == list(range(1, 30, 2))


def run_nested_loops():
    torch.manual_seed(0)
    state = torch.zeros(20)
    update = CompiledFunction(lambda inputs: {"y": state.add_(inputs["x"].tanh()).exp().mean()})
    inner = CapturedLoop(lambda: update({"x": torch.randn(20).sigmoid() - state}), SETTINGS)
    outer = CapturedLoop(lambda: inner(outer.index % 3), SETTINGS)
    return outer(80)["y"].item(), state.tolist(), outer.program


def test_nested_loops_have_the_bits_of_python(monkeypatch):
    *actual, program = run_nested_loops()
    monkeypatch.setattr(loop, "ITERATIONS_BEFORE_CAPTURE", 10**6)
    *expected, no_program = run_nested_loops()
    assert program and not no_program and actual == expected


@pytest.mark.parametrize("kind", ["list", "array", "item"])
def test_body_with_python_state_is_not_captured(kind):
    values, array, total = [], np.zeros(1), torch.zeros(())
    bodies = {
        "list": lambda: values.append(1) or {"y": total.add_(len(values))},
        "array": lambda: {"y": total.add_(np.add(array, 1, out=array)[0])},
        "item": lambda: {"y": total.add_(impure.index.item() + 1)},
    }
    impure = CapturedLoop(bodies[kind], SETTINGS)
    assert impure(100)["y"] == 5050 and impure.program is None


def test_changed_python_value_is_followed():
    increment, total = 1, torch.zeros(())
    counter = CapturedLoop(lambda: {"y": total.add_(increment)}, SETTINGS)
    counter(40)
    assert counter.program is not None
    increment = 2
    assert counter(40)["y"] == 120
