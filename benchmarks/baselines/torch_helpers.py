"""What the three PyTorch baselines share: networks, environments and the usual ways to be fast."""

from collections.abc import Iterable

import gymnasium
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from timing import Stopwatch
from torch import nn
from workloads import NetworkWorkload, Workload

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}
MIN_WIDTH_FOR_THREADS = 128


def prepare_torch(workload: Workload, seed: int) -> None:
    torch.manual_seed(seed)
    torch.distributions.Distribution.set_default_validate_args(False)
    # Idle units leave Adam's moments to decay into denormals, which are slow on some CPUs.
    torch.set_flush_denormal(True)
    if not isinstance(workload, NetworkWorkload) or max(workload.hidden) < MIN_WIDTH_FOR_THREADS:
        torch.set_num_threads(1)


def make_mlp(workload: NetworkWorkload, outputs: int) -> nn.Sequential:
    modules: list[nn.Module] = []
    for shape in workload.get_layer_shapes(outputs):
        modules += [nn.Linear(*shape), ACTIVATIONS[workload.activation]()]
    return nn.Sequential(*modules[:-1])


def make_fused_adam(
    parameters: Iterable[torch.Tensor], workload: NetworkWorkload
) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, lr=workload.learning_rate, fused=True)


def count_updates(optimizer: torch.optim.Optimizer, stopwatch: Stopwatch) -> None:
    def count(*_: object) -> None:
        stopwatch.updates += 1

    optimizer.register_step_post_hook(count)
    groups = optimizer.param_groups
    stopwatch.parameters = sum(tensor.numel() for group in groups for tensor in group["params"])


def make_vector_env(workload: NetworkWorkload, autoreset: AutoresetMode) -> VectorEnv:
    """Step all environments in this process: a step costs less than a message to a worker."""
    return gymnasium.make_vec(
        workload.task.gymnasium_id, workload.num_envs, "sync", {"autoreset_mode": autoreset}
    )
