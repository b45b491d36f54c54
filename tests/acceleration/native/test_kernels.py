"""Each rule against PyTorch, on generated shapes, strides, dtypes and values."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from tabdeep.acceleration.native import blas
from tabdeep.acceleration.native.rules import matrix

aten = torch.ops.aten
FLOATS = [torch.float32, torch.float32, torch.float64]
INTEGERS = [torch.int64, torch.int32]
NUMBERS = FLOATS + INTEGERS
ALL_DTYPES = [*NUMBERS, torch.bool, torch.uint8]
SPECIAL_VALUES = [math.nan, math.inf, -math.inf, 0.0, 1.0]
SHAPES = st.one_of(
    st.lists(st.sampled_from([1, 2, 3, 5, 17]), min_size=1, max_size=3),
    st.sampled_from([[2, 3, 2, 3], [600], [3, 530], [70, 40], [1]]),
)
EDGES = torch.tensor([-2.0, 0.0, 1.0, 1.0, 3.5])
# Hypothesis draws the shape, and the seed that decides layouts, dtypes and values.
SEEDS = st.integers(0, 2**32)
FEW_EXAMPLES = settings(max_examples=12)


def choose(options):
    return options[int(torch.randint(len(options), ()))]


def create_tensor(shape, dtype, is_special=True, may_broadcast=False):
    """A tensor with random values, dimension order, gaps and offset."""
    sizes = [1 if may_broadcast and choose([0, 0, 1]) else size for size in shape]
    order = choose([list(range(len(shape))), torch.randperm(len(shape)).tolist()])
    steps = [choose([1, 1, 1, 2]) for _ in shape]
    storage_shape = [sizes[axis] * steps[axis] for axis in order]
    values = 3 * torch.randn(math.prod(storage_shape) + 1, dtype=torch.float64)
    if dtype.is_floating_point and is_special and choose([False, True]):
        special = torch.tensor(SPECIAL_VALUES)[torch.randint(len(SPECIAL_VALUES), values.shape)]
        values = torch.where(torch.rand(values.shape) < 0.2, special, values)
    values = values > 0 if dtype == torch.bool else values.abs() if dtype == torch.uint8 else values
    tensor = values.to(dtype)[1:].view(storage_shape)
    tensor = tensor.permute([order.index(axis) for axis in range(len(shape))])
    return tensor[tuple(slice(None, None, step) for step in steps)].expand(shape)


def parametrize(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def call_methods(names, *arguments):
    return lambda x, *others: [getattr(x, name)(*others, *arguments) for name in names.split()]


def with_gradient(function):
    def differentiate(x, *others):
        x = x.detach().requires_grad_()
        result = function(x, *others)
        return result, torch.autograd.grad(result, x, result.detach().cos())

    return differentiate


# Each case is a function, and the dtypes of each of its arguments.
MIXED_DTYPE_CASES = {
    "add and multiply": (call_methods("add mul"), ALL_DTYPES, ALL_DTYPES),
    "subtract and divide": (call_methods("sub div maximum minimum"), NUMBERS, NUMBERS),
    "alpha": (lambda x, y: (x.add(y, alpha=3), x.sub(y, alpha=2), 2 - x, x * 1), NUMBERS, NUMBERS),
    "in place": (lambda x, y: x.mul_(y).add_(2).clamp_(max=4), FLOATS, ALL_DTYPES),
    "compare": (call_methods("eq ne lt le gt ge"), ALL_DTYPES, ALL_DTYPES),
    "compare with scalar": (call_methods("eq ne lt le gt ge", 1.0), ALL_DTYPES),
    "logic": (call_methods("logical_and logical_or"), ALL_DTYPES, ALL_DTYPES),
    "logic of one": (call_methods("logical_not isnan isinf isfinite isneginf"), ALL_DTYPES),
    "nan_to_num": (lambda x: (x.nan_to_num(), x.nan_to_num(1, 2, -3)), FLOATS),
    "bucketize": (lambda x: [torch.bucketize(x, EDGES, right=r) for r in (False, True)], FLOATS),
    "bits": (lambda x, y: (x & y, x | y, x ^ y, ~x), *[[*INTEGERS, torch.bool, torch.uint8]] * 2),
    "rounding": (call_methods("floor ceil round trunc"), FLOATS),
    "sign": (call_methods("neg abs sign relu"), NUMBERS),
    "roots": (call_methods("sqrt rsqrt reciprocal"), NUMBERS),
    "transcendental": (call_methods("exp expm1 log log1p sin cos tanh sigmoid"), NUMBERS),
    "power": (lambda x: [x**1, x**2, x**3, x**0.5, x**-0.5, 0.9**x], FLOATS),
    "power of tensors": (torch.pow, FLOATS, NUMBERS),
    "remainder": (lambda x: (x % 3, x % -2, x // 2, x.div(-4, rounding_mode="floor")), NUMBERS),
    "clamp": (lambda x: (x.clamp(-1, 2), x.clamp(min=0.5), x.clamp_max(1)), NUMBERS),
    "clamp by tensors": (torch.clamp, FLOATS, FLOATS, FLOATS),
    "where": (torch.where, [torch.bool], ALL_DTYPES, ALL_DTYPES),
    "masked_fill": (lambda x, mask: x.masked_fill(mask, -math.inf), FLOATS, [torch.bool]),
    "mask assignment": (lambda x, m: x.__setitem__(m, 2), NUMBERS, [torch.bool]),
    "cast": (lambda x: [x.double(), x.float(), x.bool(), x.clone()], ALL_DTYPES),
    "discretize": (lambda x: (x.eq(x) * 7.5).floor().clamp(0, 5).long() * 6 + 1, FLOATS),
    "copy": (lambda x, y: x.copy_(y), FLOATS, ALL_DTYPES),
    "fill": (lambda x: (x.new_zeros(3), torch.full_like(x, 2), torch.ones_like(x)), ALL_DTYPES),
    "range": (lambda x: torch.arange(1, 2 * x.shape[-1], 2) + x, NUMBERS),
    "join": (lambda x, y: (torch.cat([x, y], -1), torch.stack([x, y], 1)), ALL_DTYPES, ALL_DTYPES),
    "rearrange": (lambda x: (x.repeat(2, *[3] * x.dim()), x.flip(0), x.roll(2, -1)), ALL_DTYPES),
}
# Each case is a function, and the number of its arguments, which share a floating dtype.
FLOAT_CASES = {
    "lerp": (lambda x, y, z: (x.lerp(y, 0.25), x.lerp(y, 1.0), x.lerp(y, z.sigmoid())), 3),
    "addcmul": (lambda x, y, z: x.addcmul(y, z, value=0.5), 3),
    "foreach": (lambda x, y: torch._foreach_lerp_([x], [y], 0.1), 2),
    "relu": (with_gradient(torch.relu), 1),
    "tanh": (with_gradient(torch.tanh), 1),
    "sigmoid": (with_gradient(torch.sigmoid), 1),
    "silu": (with_gradient(functional.silu), 1),
    "leaky_relu": (with_gradient(functional.leaky_relu), 1),
    "elu": (with_gradient(functional.elu), 1),
    "slices": (with_gradient(lambda x: x[..., ::2][0].tanh()), 1),
    "softmax": (with_gradient(lambda x: x.softmax(-1)), 1),
    "log_softmax": (with_gradient(lambda x: x.log_softmax(0)), 1),
    "logsumexp": (lambda x: (x.logsumexp(-1), x.logsumexp(0, keepdim=True)), 1),
    "squared loss": (with_gradient(lambda x, y: functional.mse_loss(x, y, reduction="none")), 2),
    "mean squared loss": (with_gradient(functional.mse_loss), 2),
    "huber loss": (with_gradient(lambda x, y: aten.smooth_l1_loss(x, y, 0, 0.5)), 2),
    "mean huber loss": (with_gradient(functional.smooth_l1_loss), 2),
    "norm": (lambda x: (x.norm(), x.norm(dim=-1)), 1),
}
REDUCTION_CASES = {
    "sum": (lambda x, d: (x.sum(), x.sum(d), x.sum(d, True), x.cumsum(d)), ALL_DTYPES),
    "sum of two": (lambda x, d: x.sum(list({d, 0}), dtype=torch.float64), NUMBERS),
    "mean": (lambda x, d: (x.mean(), x.mean(d)), FLOATS),
    "maximum": (lambda x, d: (x.max(), x.amax(d), x.max(d), x.argmax(d), x.argmax()), NUMBERS),
    "minimum": (lambda x, d: (x.min(), x.amin(d), x.min(d, True), x.argmin(d)), NUMBERS),
    "any and all": (lambda x, d: (x.any(), x.any(d), x.all(d)), ALL_DTYPES),
    "variance": (lambda x, d: (x.std(), x.var(d, correction=0)), FLOATS),
    # Beside an infinity, PyTorch's running mean is NaN or infinite by the order of the elements.
    "variance and mean": (lambda x, d: torch.var_mean(x.clamp(-9, 9), d), FLOATS),
}


@pytest.mark.filterwarnings("ignore:.*tensor is non-contiguous")
@parametrize(MIXED_DTYPE_CASES)
@FEW_EXAMPLES
@given(shape=SHAPES, seed=SEEDS)
def test_elementwise_operation_matches_pytorch(harness, case, shape, seed):
    torch.manual_seed(seed)
    function, *dtypes = case
    inputs = [
        create_tensor(shape, choose(options), may_broadcast=index > 0)
        for index, options in enumerate(dtypes)
    ]
    harness.assert_matches_eager(function, *inputs)


@parametrize(FLOAT_CASES)
@FEW_EXAMPLES
@given(shape=SHAPES, seed=SEEDS)
def test_float_operation_and_gradient_match_pytorch(harness, case, shape, seed):
    torch.manual_seed(seed)
    (function, input_count), dtype = case, choose(FLOATS)
    inputs = [create_tensor(shape, dtype) for _ in range(input_count)]
    harness.assert_matches_eager(function, *inputs, rtol=1e-4, atol=2e-5)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@parametrize(REDUCTION_CASES)
@given(shape=SHAPES, seed=SEEDS)
def test_reduction_matches_pytorch(harness, case, shape, seed):
    torch.manual_seed(seed)
    function, dtypes = case
    x = create_tensor(shape, choose(dtypes))
    harness.assert_matches_eager(function, x, choose(range(len(shape))), atol=2e-4)


@pytest.mark.parametrize("function", [torch.exp, torch.tanh, torch.sigmoid, functional.elu])
def test_vectorized_function_is_accurate_over_its_whole_range(harness, function):
    magnitudes = torch.cat([torch.logspace(-30, 38, 2_000), torch.linspace(0, 110, 100_000)])
    x = torch.cat([magnitudes, -magnitudes, torch.tensor(SPECIAL_VALUES)])
    program, (actual,) = harness.lower(function, x)
    program()
    expected = function(x.double()).float()
    torch.testing.assert_close(actual, expected, rtol=5e-7, atol=1e-38, equal_nan=True)
    assert function is torch.exp or actual[x.isfinite() & (x < 0)].min() >= -1


MATRIX_SIZES = st.sampled_from([0, 1, 2, 3, 4, 5, 7, 16, 33, 70])


@settings(max_examples=150)
@given(m=MATRIX_SIZES, k=MATRIX_SIZES, n=MATRIX_SIZES, seed=SEEDS)
def test_matrix_product_matches_pytorch(harness, m, k, n, seed):
    torch.manual_seed(seed)
    shapes = (m, k), (k, n), (n,)
    inputs = [create_tensor(shape, torch.float32, False, choose([0, 0, 1])) for shape in shapes]

    def multiply(left, right, bias):
        return left @ right, torch.addmm(bias, left, right).relu_(), right @ bias, bias @ right.T

    harness.assert_matches_eager(multiply, *inputs, atol=2e-4)


@pytest.mark.parametrize("shape", [(20, 2, 20), (20, 20, 2), (20, 20, 20), (2100, 8, 8)])
@pytest.mark.parametrize("find_blas", [blas.find_blas, blas.find_scipy_blas])
def test_matrix_product_propagates_nan_and_infinity(harness, monkeypatch, find_blas, shape):
    monkeypatch.setattr(matrix, "find_blas", find_blas)
    torch.manual_seed(0)
    left, right = torch.randn(shape[:2]), torch.randn(shape[:0:-1]).T
    left[0, 0], left[1, 1], left[2, 0], right[0, 0] = math.nan, math.inf, 0, -math.inf
    harness.assert_matches_eager(torch.mm, left, right, atol=1e-5)


def create_subscript(dim, index):
    return (*[slice(None)] * dim, index)


# Each takes x, a dimension, a vector of distinct indices and values to go with them.
SLICE_CASES = {
    "index_select": lambda x, d, i, v: x.index_select(d, i),
    "index_add": lambda x, d, i, v: x.index_add(d, i // 2, v),
    "index_add_": lambda x, d, i, v: x.index_add_(d, i, v),
    "index_copy_": lambda x, d, i, v: x.index_copy_(d, i, v),
    "index_fill_": lambda x, d, i, v: x.index_fill_(d, i, 1),
    "index": lambda x, d, i, v: x[create_subscript(d, i - 1)],
    "index of a matrix": lambda x, d, i, v: x[create_subscript(d, i.expand(2, -1))],
    "index_put_": lambda x, d, i, v: x.__setitem__(create_subscript(d, i), v),
    "index_put": lambda x, d, i, v: aten.index_put(x, [*[None] * d, i // 2], v, True),
    "gather": lambda x, d, i, v: x.gather(d, expand_index(i, d, v)),
    "scatter": lambda x, d, i, v: x.scatter(d, expand_index(i, d, v), v),
    "scatter of a scalar": lambda x, d, i, v: x.scatter_(d, expand_index(i, d, v), 1),
    "scatter_add_": lambda x, d, i, v: x.scatter_add_(d, expand_index(i // 2, d, v), v),
}


def expand_index(index, dim, values):
    return index.view(-1, *[1] * (values.dim() - dim - 1)).expand(values.shape)


def create_indexing_inputs(shape):
    dtype, dim = choose(ALL_DTYPES), choose(range(len(shape)))
    index = torch.randperm(shape[dim])[: choose(range(shape[dim])) + 1]
    values = create_tensor([*shape[:dim], len(index), *shape[dim + 1 :]], dtype)
    return create_tensor(shape, dtype), dim, index, values


@parametrize(SLICE_CASES)
@FEW_EXAMPLES
@given(shape=SHAPES, seed=SEEDS)
def test_indexing_matches_pytorch(harness, case, shape, seed):
    torch.manual_seed(seed)
    harness.assert_matches_eager(case, *create_indexing_inputs(shape))


@parametrize(SLICE_CASES)
@settings(max_examples=6)
@given(shape=SHAPES, seed=SEEDS)
def test_index_out_of_range_raises_index_error(harness, case, shape, seed):
    torch.manual_seed(seed)
    x, dim, index, values = create_indexing_inputs(shape)
    program, _ = harness.lower(case, x, dim, index, values)
    for invalid_index in (2 * shape[dim] + 1, -2 * shape[dim] - 2, 2**62, -(2**62)):
        index[-1] = invalid_index
        with pytest.raises(IndexError, match=r"aten\..*out of range"):
            program()


@pytest.mark.parametrize("invalid_index", [-1, 4])
def test_index_next_to_the_range_writes_nothing(harness, invalid_index):
    memory, index = torch.zeros(6, 2), torch.tensor([0])
    program, _ = harness.lower(lambda x: x.index_add_(0, index, torch.ones(1, 2)), memory[1:5])
    index[0] = invalid_index
    with pytest.raises(IndexError):
        program()
    assert not memory.any()


def test_each_of_two_indices_is_checked_against_its_own_dimension(harness):
    table, rows, columns = torch.randn(4, 5, 2), torch.tensor([0, -1]), torch.tensor([[4], [-4]])

    def read_and_write(table, rows, columns):
        return table[rows, columns], table.index_put_((rows, columns), torch.ones(2), True)

    program = harness.assert_matches_eager(read_and_write, table, rows, columns)
    rows[1], columns[0] = 1, 5  # in range as an offset into the flattened table
    with pytest.raises(IndexError):
        program()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_sgd_on_a_sum_of_embedding_rows_matches_pytorch(harness, is_sparse):
    def step(weight, tiles):
        weight = weight.detach().requires_grad_()
        values = functional.embedding(tiles, weight, sparse=is_sparse).sum(1)
        (gradient,) = torch.autograd.grad(values.square().sum(), weight)
        weight.detach().add_(gradient, alpha=-0.1)

    torch.manual_seed(0)
    harness.assert_matches_eager(step, torch.randn(20, 3), torch.randint(20, (9, 4)), atol=1e-5)


def test_integer_division_by_zero_raises(harness):
    divisor = torch.tensor([2, 3])
    program, _ = harness.lower(lambda: torch.remainder(divisor + 1, divisor))
    divisor[1] = 0
    with pytest.raises(ZeroDivisionError, match="remainder"):
        program()


@pytest.mark.parametrize("length", [1, 37, 40_001])
@pytest.mark.parametrize("grad_scale", [None, torch.tensor(3.0)])
def test_fused_adam_matches_pytorch(harness, length, grad_scale):
    def step(weights, gradients, means, mean_squares, step_count):
        torch._foreach_add_([step_count], 1)
        torch._fused_adam_(
            [weights], [gradients], [means], [mean_squares], [], [step_count], lr=0.01, beta1=0.9,
            beta2=0.999, weight_decay=0.1, eps=1e-8, amsgrad=False, maximize=False,
            grad_scale=grad_scale,
        )  # fmt: skip

    torch.manual_seed(0)
    vectors = [*(torch.randn(length) for _ in range(3)), torch.rand(length)]
    vectors[1][1:3] = math.inf
    harness.assert_matches_eager(step, *vectors, torch.tensor(4.0))
