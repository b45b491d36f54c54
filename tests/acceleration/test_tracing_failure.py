"""A release of torch that changes what the tracer relies on costs speed, and nothing else."""

import pytest
import torch
from helpers import are_tensors_equal, make_small_settings, train_to_completion

from tabdeep.acceleration.compilation import CompiledFunction
from tabdeep.acceleration.tracing import log_tracing_failure


def raise_attribute_error(*arguments, **options):
    raise AttributeError("no longer in torch")


@pytest.mark.parametrize(
    "names",
    [
        ["torch.utils._python_dispatch.TorchDispatchMode.__enter__"],
        ["torch.utils._python_dispatch._disable_current_modes"],
        ["tabdeep.acceleration.tracing.OperationTracer.__torch_dispatch__"],
        ["tabdeep.acceleration.tracing._get_changed_arguments"],
        ["tabdeep.acceleration.tracing._is_repeatable"],
        ["tabdeep.acceleration.guard_builder._GuardBuilder"],
        ["tabdeep.acceleration.native.lower_trace", "tabdeep.acceleration.capture.make_steps"],
    ],
    ids=lambda names: names[0].rpartition(".")[2],
)
def test_run_goes_on_eagerly_with_one_warning(monkeypatch, caplog, allow_tracing_failure, names):
    settings = make_small_settings("dqn", frames=1024)
    expected = train_to_completion(**settings, capture=False).algorithm.model.state_dict()
    log_tracing_failure.cache_clear()
    for name in names:
        monkeypatch.setattr(name, raise_attribute_error)
    actual = train_to_completion(**settings).algorithm.model.state_dict()
    assert are_tensors_equal(actual, expected)
    (message,) = caplog.messages
    assert "no longer in torch" in message and "eagerly" in message


def test_error_of_the_traced_function_reaches_the_caller():
    function = CompiledFunction(lambda inputs: {"y": inputs["x"] @ inputs["x"]})
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        function({"x": torch.ones(2, 3)})
