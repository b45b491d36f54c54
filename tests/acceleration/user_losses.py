"""Users' algorithms whose losses depend on more than their tensors."""

import itertools
import random
from types import SimpleNamespace

import numpy as np
import torch

from tabdeep.algorithms import DQN, QLearning

SWITCH_UPDATE = 30
CONFIG = {"scale": 1.0}
SCALE = 1.0


class SoftQ(QLearning):
    def next_value(self, frames):
        return 0.1 * (self.table(frames["next", "observation"]) / 0.1).logsumexp(-1)


class AnnealedSoftQ(QLearning):
    temperature = 1.0

    def learn(self, batch):
        self.temperature *= 0.99
        return super().learn(batch)

    def next_value(self, frames):
        values = self.table(frames["next", "observation"])
        return self.temperature * (values / self.temperature).logsumexp(-1)


class Scaled(QLearning):
    """Multiplies v(s') by `get_scale`, and calls `switch` once, long after the capture."""

    scale = 1.0

    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.batch_count, self.tensor, self.array = 0, torch.ones(()), np.ones(1, np.float32)
        self.nested, self.history = [SimpleNamespace(scale=1.0)], []
        self.counter, self.rng = itertools.count(), np.random.default_rng(0)
        self.dropout = torch.nn.Dropout(0.1).eval()

    def learn(self, batch):
        self.batch_count += 1
        if self.batch_count == SWITCH_UPDATE:
            self.switch()
        return super().learn(batch)

    def next_value(self, frames):
        values = super().next_value(frames)
        return values * self.get_scale(values)

    def switch(self):
        pass


def count_calls(self, values):
    self.tensor_count = getattr(self, "tensor_count", 0) + 1
    return 1.0


def append_to_history(self, values):
    self.history.append(1)
    return 0.5 if len(self.history) > SWITCH_UPDATE else 1.0


def rebind_tensor(self, values):
    self.tensor = self.tensor * 0.999
    return self.tensor


def read_alias(self, values):
    (options,) = self.nested
    return options.scale


def import_random(self, values):
    from random import random

    return random()


def make_closure():
    scale = 1.0

    def switch(self):
        nonlocal scale
        scale = 0.5

    return lambda self, values: scale, switch


# Name -> (get_scale, switch). These are replayed before the switch and after it.
GUARDED = {
    "attribute": (lambda self, _: self.scale, lambda self: setattr(self, "scale", 0.5)),
    "class attribute": (lambda self, _: self.scale, lambda self: setattr(type(self), "scale", 0.5)),
    "global": (lambda self, _: SCALE, lambda self: globals().update(SCALE=0.5)),
    "dict": (lambda self, _: CONFIG["scale"], lambda self: CONFIG.update(scale=0.5)),
    "closure": make_closure,
    "alias": (read_alias, lambda self: setattr(self.nested[0], "scale", 0.5)),
    "array": (lambda self, _: float(self.array[0]), lambda self: self.array.fill(0.5)),
    "tensor": (lambda self, _: self.tensor, lambda self: setattr(self, "tensor", self.tensor / 2)),
    "tensor value": (lambda self, _: self.tensor.item(), lambda self: self.tensor.fill_(0.5)),
    "storage": (
        lambda self, _: self.tensor,
        lambda self: setattr(self.tensor, "data", self.tensor / 2),
    ),
    "module mode": (
        lambda self, v: self.dropout(v.sign().abs()),
        lambda self: self.dropout.train(),
    ),
}
UNGUARDABLE = {
    "update count": lambda self, _: 0.5 if self.batch_count > SWITCH_UPDATE else 1.0,
    "item": lambda self, values: 1 / (1 + abs(values.mean().item())),
    "tensor counter": lambda self, _: 1 / self.tensor.add_(1).item(),
    "bool": lambda self, values: 0.5 if values[0] > values[1] else 1.0,
    "tolist": lambda self, values: 1 / (1 + abs(values.tolist()[0])),
    "numpy": lambda self, values: 1 / (1 + abs(float(values.numpy().mean()))),
    "asarray": lambda self, values: 1 / (1 + abs(float(np.asarray(values).mean()))),
    "equal": lambda self, values: 0.5 if torch.equal(values[0], values[1]) else 1.0,
    "python rng": lambda self, _: random.random(),
    "numpy rng": lambda self, _: np.random.rand(),
    "generator": lambda self, _: self.rng.uniform(),
    "local import": import_random,
    "iterator": lambda self, _: 0.999 ** next(self.counter),
    "counter": count_calls,
    "list": append_to_history,
    "rebinding": rebind_tensor,
}


class NormalizedDQN(DQN):
    """A pure loss of operations that the built-in algorithms do not use."""

    def compute_loss(self, frames):
        values = self.model(frames["observation"])
        values = torch.nn.functional.layer_norm(values, values.shape[1:])
        values = values.clone().index_put_((torch.tensor([0]),), torch.tensor(0.0))
        values[:, torch.tensor([1])] = 0.5
        noise = torch.randn_like(values)
        penalty = (values * noise).softmax(-1).topk(2).values.std() + values.cumsum(0).max()
        return super().compute_loss(frames) | {"loss_penalty": 0.01 * penalty}
