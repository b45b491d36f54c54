"""From a model's outputs to actions."""

from tabdeep.policy.exploration import Rule

__all__ = ["Rule"]
