"""Users' algorithms and models with state. Each adds a bonus that depends on it to the rewards."""

import copy
import dataclasses
import enum
import functools
import logging
import random
import threading
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from types import MappingProxyType

import numpy as np
import torch
from torch import nn

from tabdeep.algorithms import DQN, PPO, Algorithm, QLearning
from tabdeep.models import MLP, MLPSpec, QTable, TableShape
from tabdeep.policy import Rule

Step = namedtuple("Step", "reward count")


class Phase(enum.Enum):
    EXPLORE = 1
    EXPLOIT = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    reward: float
    previous: "Record | None"


@dataclasses.dataclass
class Statistics:
    total: float = 0.0


class Bonus:
    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.create_state()

    def create_state(self):
        pass

    def learn(self, batch):
        batch["next", "reward"] += float(self.compute_bonus(batch))
        return super().learn(batch)


def get_mean_action(batch):
    return batch["action"].float().mean()


class LazyAttributes(Bonus, QLearning):
    def create_state(self):
        self.baseline, self.total, self.is_first = None, 0.0, True
        self.history, self.counts = np.zeros(0), torch.zeros(2, dtype=torch.int64)

    def compute_bonus(self, batch):
        mean = get_mean_action(batch)
        self.batch_count = getattr(self, "batch_count", 0) + 1
        self.baseline = mean if self.baseline is None else 0.9 * self.baseline + 0.1 * mean
        self.total = 0.9 * self.total + mean.numpy()[()] / 3
        assert type(self.total) is np.float32
        self.history = np.append(self.history, float(mean))
        self.counts = self.counts + 0.3
        is_first = vars(self).pop("is_first", False)
        state_sum = self.baseline + self.total + self.history.std() + self.counts[0]
        return state_sum / self.batch_count + is_first


class Containers(Bonus, QLearning):
    __slots__ = ("record",)

    def create_state(self):
        self.visits, self.seen, self.recent = Counter(), set(), deque(maxlen=3)
        self.nested = defaultdict(lambda: defaultdict(lambda: 1 / self.spaces.actions))
        self.values = defaultdict(lambda: np.zeros(2))
        self.statistics, self.record, self.phase = Statistics(), None, Phase.EXPLORE
        self.same_visits = {"alias": self.visits}

    def compute_bonus(self, batch):
        key = tuple(batch["action"].flatten()[:2].tolist())
        self.visits[key] += 1
        self.seen.add(key)
        self.recent.append(Step(float(get_mean_action(batch)), len(self.seen)))
        self.nested[key[0]][len(self.seen)] += 1
        self.values[key[0]] += key[-1]
        self.statistics.total += self.same_visits["alias"].most_common(1)[0][1]
        self.record = Record(
            self.statistics.total, self.record and Record(self.record.reward, None)
        )
        if not hasattr(self, "ordered"):
            self.ordered = OrderedDict({1: b"a", "1": frozenset({2}), (1,): deque([1j], maxlen=2)})
        self.ordered.move_to_end(next(iter(self.ordered)))
        self.ordered[1,].append(2)
        self.phase = Phase(3 - self.phase.value)
        terms = (
            sum(step.reward * step.count for step in self.recent),
            sum(sum(row.values()) for row in self.nested.values()),
            sum(row.sum() for row in self.values.values()),
            (self.record.previous or self.record).reward,
            list(self.ordered).index(1) + len(self.ordered[1,]) + self.phase.value,
        )
        return sum(terms) / 100


class Generators(Bonus, QLearning):
    def create_state(self):
        self.rng, self.draw = np.random.default_rng(1), random.Random(2).random
        self.offset = random.random()

    def compute_bonus(self, batch):
        if not hasattr(self, "lazy"):
            self.lazy = np.random.RandomState(3), torch.Generator(), np.random.default_rng(4)
        own = self.rng.normal() + self.rng.spawn(1)[0].random() + self.draw() + self.offset
        lazy = self.lazy[0].randn() + torch.rand((), generator=self.lazy[1]) + self.lazy[2].random()
        return own + lazy + random.gauss(0, 1) + np.random.randn() + torch.rand(())


class Callables(Bonus, QLearning):
    def create_state(self):
        count = 0

        def count_calls():
            nonlocal count
            count += 1
            return count

        self.count_calls, self.squash = count_calls, functools.partial(torch.clamp, max=2)
        self.logger, self.lock = logging.getLogger("user"), threading.Lock()
        self.constants = np.ma.masked_equal([0, 1], 0), MappingProxyType({"scale": 2})
        self.activation, self.dtype, self.rule = torch.tanh, torch.float32, self.explore

    def explore(self):
        self.rule = self.exploit
        return 1

    def exploit(self):
        return 1 / self.count_calls()

    def compute_bonus(self, batch):
        return self.activation(self.squash(get_mean_action(batch))) + self.rule()


class Aliases(Bonus, QLearning):
    def create_state(self):
        self.weights = self.model.weight.detach().numpy()
        self.buffers = [np.zeros(4), np.ones(4)]
        self.window = self.buffers[0][1:3]

    def compute_bonus(self, batch):
        if not hasattr(self, "column"):
            self.column, self.actions = self.model.weight.data[:, 1], batch["action"][0]
            self.batches = [batch.clone()]
        self.buffers.reverse()
        self.buffers[0] += 1
        self.column *= 0.99
        live = self.weights.max() + self.window.sum() + self.actions.sum()
        return (live + get_mean_action(self.batches[0])) / 100


class Predictor(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.LazyLinear(4), nn.Tanh(), nn.Linear(4, 1))
        self.call_count = 0

    def forward(self, observations):
        self.call_count += 1
        return self.layers(observations) / self.call_count


class Modules(Bonus, DQN):
    def create_state(self):
        self.predictor = Predictor()
        self.predictor_optimizer = torch.optim.Adam(self.predictor.parameters())
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(
            self.predictor_optimizer, lambda step: 0.9**step
        )
        self.head_optimizer = self.target_network = None

    def compute_bonus(self, batch):
        observations = batch["observation"].flatten(0, 1)
        if self.target_network is None:
            self.head = nn.Linear(self.spaces.actions, 1)
            self.head_optimizer = torch.optim.RMSprop(self.head.parameters())
            self.target_network = copy.deepcopy(self.model).requires_grad_(False)
        outputs = self.predictor(observations) + self.head(self.target_network(observations))
        self.error = (outputs - 1).square().mean()
        self.error.backward()
        if self.predictor.call_count % 3 == 0:  # gradients accumulate over three batches
            for optimizer in (self.predictor_optimizer, self.head_optimizer):
                optimizer.step()
                optimizer.zero_grad()
            self.scheduler.step()
        return self.error.detach().clamp(max=100)


class CountingPPO(Bonus, PPO):
    def create_state(self):
        self.rewards = []

    def compute_bonus(self, batch):
        self.rewards.append(get_mean_action(batch))
        return torch.stack(self.rewards).mean()


class DecayingEpsilon(QLearning):
    def update_schedules(self, progress):
        self.step_size.update(progress)
        if progress.frames == 0:
            self.policy.epsilon = 1.0

    def learn(self, batch):
        self.policy.epsilon *= 0.8
        self.step_size.start *= 0.8
        return super().learn(batch)


class Unstorable(Bonus, QLearning):
    def create_state(self):
        self.bonuses = {"next": (1 / count for count in range(1, 10**6))}

    def compute_bonus(self, batch):
        return next(self.bonuses["next"])


class OwnStateDict(Bonus, QLearning):
    def create_state(self):
        self.count, self.counter = 0, iter(range(10**6))

    def compute_bonus(self, batch):
        self.count += 1
        return next(self.counter) / 10

    def state_dict(self):
        return super().state_dict() | {"position": self.count}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.counter = iter(range(state["position"], 10**6))


class NegatedMLP(MLP):
    sign = 1.0

    def forward(self, observations):
        return self.sign * super().forward(observations)


class NegatedTable(QTable):
    sign = 1.0

    def forward(self, states):
        return self.sign * super().forward(states)


class NetworkReinforce(Algorithm):
    """Its model's `forward` reverses the order of the actions that the weights alone give."""

    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.model = self.make_model()
        self.policy = self.make_policy(Rule.SOFTMAX)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.05)

    def make_model(self):
        return NegatedMLP(self.spaces, MLPSpec(width=8, depth=1))

    def learn(self, batch):
        self.model.sign = -1.0
        logits = self.model(batch["observation"].flatten(0, 1))
        log_probs = logits.log_softmax(-1).gather(-1, batch["action"].reshape(-1, 1))
        loss = -(log_probs * batch["next", "reward"].reshape(-1, 1)).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.detach()}


class TableReinforce(NetworkReinforce):
    def make_model(self):
        return NegatedTable(self.spaces, TableShape())
