import pytest
import torch
from torch import distributions
from torch.nn import functional

from tabdeep.acceleration.capture import CALLS_BEFORE_CAPTURE, CapturedFunction
from tabdeep.acceleration.compilation import CompiledFunction

LABELS = torch.tensor([0, 2, 1, 3, 3, 0])
LOSSES = {
    "huber": lambda x: functional.huber_loss(x, x.flip(0)),
    "cross_entropy": lambda x: functional.cross_entropy(x, LABELS, label_smoothing=0.1),
    "binary": lambda x: functional.binary_cross_entropy_with_logits(x, x.detach().sigmoid()),
    "kl_div": lambda x: functional.kl_div(x.log_softmax(1), x.softmax(0), reduction="batchmean"),
    "one_hot": lambda x: x * functional.one_hot(x.argmax(1), 4),
    "activations": lambda x: functional.gelu(functional.softplus(functional.leaky_relu(x))),
    "normalize": lambda x: functional.normalize(x) * x.norm(dim=0) / x.var(0),
    "batch_norm": lambda x: functional.batch_norm(x, None, None, training=True),
    "group_norm": lambda x: functional.group_norm(x, 2),
    "dropout": lambda x: functional.dropout(x, 0.5),
    "conv": lambda x: functional.max_pool1d(functional.conv1d(x[None], x[None, :, :2]), 2),
    "pad": lambda x: functional.pad(x, (1, 1)).roll(1, 0).repeat(2, 1).tril(),
    "einsum": lambda x: torch.einsum("ij,kj->ik", x, x) @ x[:, 0],
    "order": lambda x: x.median(1).values + x.sort(1).values[:, 0] + x.max(1).values,
    "quantile": lambda x: x.quantile(0.3, dim=1),
    "where": lambda x: torch.where(x > 0, x, 0.0).masked_fill(x > 1, 2).clamp(min=x.mean()),
    "scatter": lambda x: (
        torch.zeros(6, 4).scatter_add_(1, x.argsort(1), x).scatter_(1, LABELS[:, None], 1.0)
    ),
    "index": lambda x: x[torch.arange(6), LABELS] * torch.linspace(0, 1, 6),
    "stack": lambda x: torch.stack(x.chunk(2)).cumprod(1).double().logsumexp(0),
    "in_place": lambda x: x.clone().div_(3, rounding_mode=None).add_(x, alpha=2).t_().clamp_(-1, 1),
    "power": lambda x: 2**x + (1 - x).detach() // 1 + x % 0.5 + torch.full((4,), 2.0) ** 2,
    "categorical": lambda x: x.gather(1, distributions.Categorical(logits=x).sample()[:, None]),
    "normal": lambda x: distributions.Normal(x, 1.0, validate_args=False).rsample(),
    "random": lambda x: x[torch.randperm(6)] * torch.bernoulli(x.detach().sigmoid()),
}


def compute_gradients(loss, wrap):
    torch.manual_seed(0)
    weight = torch.randn(4, 4, requires_grad=True)

    def differentiate(inputs):
        value = loss(inputs["x"] @ weight).square().sum()
        return {"gradient": torch.autograd.grad(value, weight)[0]}

    function, batches = wrap(differentiate), torch.randn(CALLS_BEFORE_CAPTURE + 4, 6, 4)
    return torch.stack([function({"x": batch})["gradient"].clone() for batch in batches])


@pytest.mark.parametrize("name", LOSSES)
def test_captured_and_compiled_gradients_match_eager(name):
    expected = compute_gradients(LOSSES[name], lambda function: function)
    assert torch.equal(compute_gradients(LOSSES[name], CapturedFunction), expected)
    actual = compute_gradients(LOSSES[name], CompiledFunction)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4 * expected.abs().max())


def test_two_sparse_lookups_of_one_table_match_eager():
    def train(wrap):
        torch.manual_seed(0)
        weight = torch.randn(9, 2, requires_grad=True)

        def update(inputs):
            first, second = (torch.embedding(weight, rows, sparse=True) for rows in inputs["rows"])
            (gradient,) = torch.autograd.grad((first - second).square().sum(), weight)
            weight.detach().add_(gradient, alpha=-0.01)
            return {}

        function = wrap(update)
        for rows in torch.randint(9, (30, 2, 3)):
            function({"rows": rows})
        return weight

    expected = train(lambda function: function)
    assert all(torch.equal(train(wrap), expected) for wrap in (CapturedFunction, CompiledFunction))
