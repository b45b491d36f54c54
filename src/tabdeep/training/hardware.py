"""Defaults and checks that depend on this machine's devices."""

import torch

from tabdeep.acceleration.compilation import is_native_enabled
from tabdeep.config import NetworkSettings, Settings
from tabdeep.errors import InputError

# The matrix products are small, so with more threads synchronisation dominates.
MAX_DEFAULT_THREADS = 4
# The executor runs whole networks side by side, while PyTorch divides each product.
MIN_PARALLEL_MULTIPLY_ADDS = {"executor": 2**18, "pytorch": 2**21}
MIN_AMX_MULTIPLY_ADDS = 2**26


def check_device(device: str) -> None:
    """Raise InputError if this machine does not have `device`."""
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device: there is no {device} here. PyTorch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices."
        )


def select_thread_count(settings: Settings) -> int:
    """Return 1 unless a layer's matrix product is large: smaller ones gain nothing from threads."""
    backend = "executor" if is_native_enabled(settings) and settings.device == "cpu" else "pytorch"
    is_large = _count_multiply_adds(settings) >= MIN_PARALLEL_MULTIPLY_ADDS[backend]
    return min(torch.get_num_threads(), MAX_DEFAULT_THREADS) if is_large else 1


def _count_multiply_adds(settings: Settings) -> int:
    """Those of one hidden layer on one minibatch."""
    if settings.model != "mlp" or not isinstance(settings, NetworkSettings):
        return 0
    return getattr(settings, "minibatch_size", settings.batch_frames) * settings.width**2


def select_precision(settings: Settings) -> str:
    """Return bfloat16 if the device supports it natively, and it is likely to be faster."""
    features = torch.cpu.get_capabilities()
    if settings.device != "cpu":
        is_faster = torch.cuda.is_bf16_supported(including_emulation=False)
    elif is_native_enabled(settings):  # bfloat16 would give up the native executor
        is_large = _count_multiply_adds(settings) >= MIN_AMX_MULTIPLY_ADDS
        is_faster = is_large and bool(features.get("amx_bf16"))
    else:
        is_faster = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bfloat16" if is_faster else "float32"
