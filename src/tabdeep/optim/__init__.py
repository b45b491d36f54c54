"""The gradient step, optimizers and schedules."""

from tabdeep.optim.gradient_step import GradientStep
from tabdeep.optim.optimizers import SGD, FlatAdam

__all__ = ["SGD", "FlatAdam", "GradientStep"]
