"""Computing a model's Q-values or logits without gradients, by the cheapest method."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch

from tabdeep.acceleration.compilation import accelerate, is_native_enabled
from tabdeep.acceleration.deduplication import ObservationDeduplicator, make_finite_discretizer
from tabdeep.config import Settings
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models import MLP, QTable, has_custom_forward
from tabdeep.models.discretizer import BinSpec, Discretizer, sum_active_rows
from tabdeep.utils.torch_globals import use_default_modes

# Rows in one forward pass: few enough that the activations stay in the CPU's cache.
CHUNK_ROWS, NATIVE_CHUNK_ROWS = 2_048, 512
# A native pass is split into chunks of these two sizes if possible, as each size is traced.
SMALL_CHUNK_ROWS = 128
MAX_CAPTURED_ROWS = 256
# The fixed cost of a forward pass, as an equivalent number of rows and multiplications.
OVERHEAD, NATIVE_OVERHEAD = (64, 3_000_000), (8, 50_000)
# A replay writes into fixed memory, so forward passes run one at a time.
_FORWARD_LOCK = threading.RLock()


class Inference(ABC):
    """Maps flat observations [n, observation_size] to float32 outputs [n, output_size]."""

    action_count: int
    discretizer: Discretizer | None  # gives an observation's rows in the lookup table

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self.compute_outputs(torch.from_numpy(observations)).numpy()

    @abstractmethod
    def compute_outputs(self, observations: torch.Tensor) -> torch.Tensor:
        """Return a new CPU tensor."""

    @abstractmethod
    def get_lookup_table(self, num_envs: int, num_steps: int) -> np.ndarray | None:
        """Return the outputs of all states, or None if a forward pass at each step is cheaper."""


@compiled
def _look_up_outputs(
    grid: BinSpec, table: np.ndarray, observations: np.ndarray, outputs: np.ndarray
) -> None:
    for row in range(len(observations)):
        sum_active_rows(grid, table, observations[row], outputs[row])


class TableInference(Inference):
    discretizer: Discretizer

    def __init__(self, table: QTable) -> None:
        self.discretizer, self.rows = table.discretizer, table.weight.detach().numpy()
        self.action_count = self.rows.shape[1]

    def compute_outputs(self, observations: torch.Tensor) -> torch.Tensor:
        outputs = torch.empty(len(observations), self.action_count, dtype=torch.float32)
        get_cached_kernel(_look_up_outputs)(self.discretizer.grid, self.rows, observations, outputs)
        return outputs

    def get_lookup_table(self, num_envs: int, num_steps: int) -> np.ndarray:
        return self.rows


def _select_forward(model: Any, is_training: bool) -> Callable[[torch.Tensor], torch.Tensor]:
    if is_training or not isinstance(model, MLP):
        return model
    return model.forward_in_float32 if has_custom_forward(model) else model.compute_outputs


class NetworkInference(Inference):
    """Calls any model. With `settings` it computes as training does, and otherwise in float32."""

    def __init__(self, model: Any, settings: Settings | None) -> None:
        forward = _select_forward(model, is_training=settings is not None)
        self.device = next(model.parameters()).device
        self.action_count = model.spaces.actions
        self.discretizer = make_finite_discretizer(model.spaces)
        self.parameter_count = sum(parameter.numel() for parameter in model.parameters())
        self.eager_forward = torch.no_grad()(lambda inputs: {"y": forward(inputs["observation"])})
        self.forward = accelerate(self.eager_forward, settings)
        self.is_native = is_native_enabled(settings) and self.device.type == "cpu"
        self.chunk_rows = NATIVE_CHUNK_ROWS if self.is_native else CHUNK_ROWS
        self.all_observations: torch.Tensor | None = None

    def compute_outputs(self, observations: torch.Tensor) -> torch.Tensor:
        if len(sizes := self._get_chunk_sizes(len(observations))) > 1:
            return torch.cat([*map(self.compute_outputs, observations.split(sizes))])
        # In PyTorch a large pass gains nothing from a replay, which would only hold its memory.
        is_replayed = self.is_native or len(observations) <= MAX_CAPTURED_ROWS
        forward = self.forward if is_replayed else self.eager_forward
        device_type = self.device.type
        has_mode = torch.is_inference_mode_enabled() or torch.is_autocast_enabled(device_type)
        with _FORWARD_LOCK, use_default_modes(device_type) if has_mode else nullcontext():
            outputs = forward({"observation": observations.to(self.device)})["y"].detach()
            return outputs.to(
                "cpu", torch.float32, copy=True, memory_format=torch.contiguous_format
            )

    def _get_chunk_sizes(self, row_count: int) -> list[int]:
        full_count, remainder = divmod(row_count, self.chunk_rows)
        is_split = self.is_native and remainder % SMALL_CHUNK_ROWS == 0
        last_sizes = (
            [SMALL_CHUNK_ROWS] * (remainder // SMALL_CHUNK_ROWS) if is_split else [remainder]
        )
        return [self.chunk_rows] * full_count + (last_sizes if remainder else [])

    def get_lookup_table(self, num_envs: int, num_steps: int) -> np.ndarray | None:
        overhead_rows, multiplications = NATIVE_OVERHEAD if self.is_native else OVERHEAD
        rows_per_step = num_envs + overhead_rows + multiplications // self.parameter_count
        if self.discretizer is None or self.discretizer.count > num_steps * rows_per_step:
            return None
        if self.all_observations is None:
            self.all_observations = torch.from_numpy(self.discretizer.enumerate_states())
            self.table = np.empty((self.discretizer.count, self.action_count), np.float32)
            self.table_tensor = torch.from_numpy(self.table)
        self.table_tensor.copy_(self.compute_outputs(self.all_observations))
        return self.table


def make_inference(model: Any, settings: Settings | None = None) -> Inference:
    is_plain_table = isinstance(model, QTable) and not has_custom_forward(model)
    return TableInference(model) if is_plain_table else NetworkInference(model, settings)


class BatchInference:
    """Maps observations [..., size] to outputs [..., output_size], computing no duplicate twice."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self.inference = make_inference(model, settings)
        is_network = isinstance(self.inference, NetworkInference)
        self.deduplicator = (
            ObservationDeduplicator(model.spaces, [model], SMALL_CHUNK_ROWS) if is_network else None
        )

    def __call__(self, observations: torch.Tensor) -> torch.Tensor:
        batch: Any = {"observation": observations.flatten(0, -2)}
        batch = self.deduplicator.pack(batch) if self.deduplicator else batch
        if "observation" in batch:
            outputs = self.inference.compute_outputs(batch["observation"])
        else:
            outputs = self.inference.compute_outputs(batch["observation", "unique"])
            outputs = outputs.index_select(0, batch["observation", "inverse"])
        return outputs.unflatten(0, observations.shape[:-1])
