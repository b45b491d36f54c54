"""Values that change during a run. Each is a function of progress, and so has no state."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from tabdeep.jit import compiled, get_cached_kernel


class Progress(NamedTuple):
    """Inside the trainer's captured loop, each field is a 0-d tensor."""

    frames: int
    episodes: int
    progress_fraction: float  # of the budget


@compiled
def _interpolate(
    start: float, final: float, fraction: float, power: float, progress: float, value: np.ndarray
) -> None:
    elapsed = min(progress / fraction, 1.0)
    value[0] = start + (final - start) * (elapsed if power == 1 else 1 - (1 - elapsed) ** power)


@compiled
def _decay(start: float, final: float, decay: float, episodes: int, value: np.ndarray) -> None:
    value[0] = max(start * decay ** float(episodes), final)


@dataclass
class Schedule:
    """Moves from `start` to `final`.

    Attributes:
        fraction: The fraction of the budget after which the value is `final`.
        decay: If set, the value is instead multiplied by this after each episode.
        power: The distance to `final` is proportional to (1 - progress / fraction) ** power.
        tensor: The value in float32 on `device`. A loss reads this, so that it can be captured.
        float64_tensor: The exact value, on the CPU.
    """

    start: float
    final: float | None = None
    fraction: float = 1.0
    decay: float | None = None
    power: float = 1.0
    device: str = "cpu"

    def __post_init__(self) -> None:
        self._value = torch.tensor([self.start], dtype=torch.float64)
        self.float64_tensor = self._value[0]
        self.tensor = torch.tensor(self.start, dtype=torch.float32, device=self.device)

    @property
    def value(self) -> float:
        return self.float64_tensor.item()

    def update(self, progress: Progress) -> None:
        start = float(self.start)
        if self.decay is not None:
            parameters = start, float(self.final or 0), float(self.decay)
            get_cached_kernel(_decay)(*parameters, progress.episodes, self._value)
        else:
            final = start if self.final is None else float(self.final)
            get_cached_kernel(_interpolate)(
                start, final, float(self.fraction), float(self.power),
                progress.progress_fraction, self._value,
            )  # fmt: skip
        self.tensor.copy_(self.float64_tensor)
