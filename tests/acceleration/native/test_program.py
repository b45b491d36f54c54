"""Whole programs: memory reuse, fallbacks, loops and threads."""

import copy
import gc
import threading
import weakref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tabdeep.acceleration import native

REGISTER_COUNT = 4
# Each takes three square matrices, returns a fourth, and may change the first.
STATEMENTS = [
    lambda x, y, z: x + y,
    lambda x, y, z: (x * y).tanh_(),
    lambda x, y, z: x.clone(),
    lambda x, y, z: x.T,
    lambda x, y, z: x.T.contiguous(),
    lambda x, y, z: x.copy_(y - z),
    lambda x, y, z: x.copy_(y.clone()),
    lambda x, y, z: x.add_(y[0].clone()).relu_(),
    lambda x, y, z: (x[1:].copy_(y[:-1].neg()), z)[1],
    lambda x, y, z: torch.cat([x.neg(), y, z.abs()])[1 : len(x) + 1],
    lambda x, y, z: (x @ y / len(x)).tanh(),
    lambda x, y, z: x - y.mean(0),
    lambda x, y, z: x.sort().values,  # falls back to PyTorch
]
REGISTERS = st.integers(0, REGISTER_COUNT - 1)
SCRIPTS = st.lists(st.tuples(st.sampled_from(STATEMENTS), *[REGISTERS] * 4), max_size=14)


@pytest.fixture
def restore_thread_count():
    yield
    native.set_thread_count(1)


def run_script(script, *inputs):
    registers = list(inputs)
    for statement, target, *sources in script:
        registers[target] = statement(*(registers[source] for source in sources))
    return registers[0] * 2, registers[1].sum(0)


@settings(max_examples=120)
@given(script=SCRIPTS, size=st.sampled_from([2, 5, 20, 160]))
def test_random_script_with_aliasing_matches_pytorch(harness, script, size):
    torch.manual_seed(0)
    inputs = [torch.randn(size, size) for _ in range(REGISTER_COUNT)]
    sorts = ["aten.sort.default" for statement, *_ in script if statement is STATEMENTS[-1]]
    harness.assert_matches_eager(run_script, script, *inputs, fallback_names=sorts, atol=1e-3)


def test_concatenated_parts_are_computed_in_place(harness):
    x = torch.randn(32)
    program = harness.assert_matches_eager(lambda x: torch.cat([x.exp(), x.clone().abs()]), x)
    assert list(program.operation_names.values()) == ["aten.exp.default", "aten.abs.default"]


def test_chain_of_layers_needs_two_activations_of_scratch_memory(harness):
    def apply_layers(x, weight):
        for _ in range(10):
            x = (x @ weight).tanh()
        return x.sum()

    x, weight = torch.randn(16, 16), torch.eye(16)
    operations, outputs = harness.trace(apply_layers, x, weight)
    activation = weakref.ref(operations[0].result.untyped_storage())
    program = native.lower_trace(operations, outputs, None)
    del operations
    gc.collect()
    assert activation() is None
    assert program.storages[-1].nbytes() == 2 * 2 * x.nbytes  # an arena reserves twice its need


def test_bfloat16_falls_back_between_native_segments(harness):
    harness.assert_matches_eager(
        lambda x: ((x + 1).bfloat16() * 3).float().exp(),
        torch.randn(20),
        fallback_names=["aten._to_copy.default", "aten.mul.Tensor", "aten._to_copy.default"],
    )


def test_exception_in_a_fallback_reaches_the_caller_and_stops_the_program(harness):
    matrix, call_count = torch.eye(2), torch.zeros(())

    def fail(_):
        return lambda: 1 / 0

    operations, _ = harness.trace(lambda: (matrix.sort(), call_count.add_(1)))
    with pytest.raises(ZeroDivisionError, match="division by zero"):
        native.lower_trace(operations, [], fail)()
    assert call_count == 0


def test_thread_count_below_one_is_refused():
    with pytest.raises(ValueError, match="thread_count must be at least 1, not 0"):
        native.set_thread_count(0)


def test_program_cannot_be_copied(harness):
    with pytest.raises(TypeError, match="addresses"):
        copy.deepcopy(harness.lower(torch.exp, torch.ones(1))[0])


@settings(max_examples=60)
@given(
    operation=st.sampled_from([torch.add, torch.sub, torch.mul, torch.div, torch.lt, torch.clamp]),
    dtypes=st.tuples(*[st.sampled_from([torch.float32, torch.float64, torch.int64])] * 2),
    size=st.sampled_from([1, 3, 40]),
    form=st.sampled_from([lambda y: y, lambda y: y[0], lambda y: y[0].item()]),
)
def test_exact_program_has_the_bits_of_pytorch(harness, operation, dtypes, size, form):
    def compute(x, y):
        result = operation(x, y)
        return result, result.float(), result.float().exp(), torch.add(x, y, alpha=3)

    torch.manual_seed(0)
    x, y = (torch.rand(size, dtype=torch.float64).mul(1e3).add(1).to(dtype) for dtype in dtypes)
    y = form(y)
    program, outputs = harness.lower(compute, x, y, is_exact=True)
    program()
    assert all(map(torch.equal, outputs, compute(x, y)))
    assert program.fallback_names[0] == "aten.exp.default"


def update_two_networks(x, rows, weights):
    weights = [weight.detach().requires_grad_() for weight in weights]
    outputs = [(x[rows] @ first).tanh() @ second for first, second in (weights[:2], weights[2:])]
    gradients = torch.autograd.grad(sum(y.square().mean() for y in outputs), weights)
    torch._foreach_add_([weight.detach() for weight in weights], gradients, alpha=-0.01)


def train_two_networks(harness, step_count=60):
    generator = torch.Generator().manual_seed(0)
    x, *weights = (torch.randn(128, 128, generator=generator) / 10 for _ in range(5))
    rows = torch.arange(128)
    program, _ = harness.lower(update_two_networks, x, rows, weights)
    assert program.task_count > 1
    for _ in range(step_count):
        program()
    return torch.stack(weights), program, rows


def test_parallel_program_matches_pytorch(harness, restore_thread_count):
    native.set_thread_count(2)
    x, *weights = torch.randn(5, 128, 128).div(10).unbind()
    harness.assert_matches_eager(update_two_networks, x, torch.arange(128), weights)


@pytest.mark.parametrize("thread_count", [2, 4])
def test_thread_count_does_not_change_the_bits(harness, restore_thread_count, thread_count):
    expected, _, _ = train_two_networks(harness)
    native.set_thread_count(thread_count)
    assert torch.equal(train_two_networks(harness)[0], expected)


def test_two_callers_share_the_workers(harness, restore_thread_count):
    expected, results = train_two_networks(harness)[0], []
    native.set_thread_count(2)
    caller = threading.Thread(target=lambda: results.append(train_two_networks(harness)[0]))
    caller.start()
    results.append(train_two_networks(harness)[0])
    caller.join()
    assert [torch.equal(result, expected) for result in results] == [True, True]


def test_parallel_program_runs_again_after_an_index_error(harness, restore_thread_count):
    native.set_thread_count(2)
    _, program, rows = train_two_networks(harness, step_count=1)
    rows[5] = 128
    with pytest.raises(IndexError):
        program()
    rows[5] = 5
    program()
