"""The lowering rules, which express each ATen operation as instructions."""

from tabdeep.acceleration.native.rules import (  # noqa: F401 (importing registers the rules)
    activations,
    elementwise,
    indexing,
    losses,
    matrix,
    movement,
    optimizers,
    reduction,
)
from tabdeep.acceleration.native.rules.registry import apply_rule

__all__ = ["apply_rule"]
