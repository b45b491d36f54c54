import pytest
import torch

from tabdeep.config import load_settings
from tabdeep.training.hardware import select_precision


@pytest.mark.parametrize(
    ("feature", "overrides", "expected"),
    [
        ("avx2", {"compile": False}, "float32"),
        ("avx512_bf16", {"compile": False}, "bfloat16"),
        ("avx512_bf16", {}, "float32"),
        ("amx_bf16", {}, "bfloat16"),
        ("amx_bf16", {"width": 64}, "float32"),
    ],
)
def test_bfloat16_replaces_the_executor_only_for_large_products_on_amx(
    monkeypatch, feature, overrides, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    settings = load_settings({"algo": "ppo", "width": 256, "minibatch_size": 1024} | overrides)
    assert select_precision(settings) == expected
