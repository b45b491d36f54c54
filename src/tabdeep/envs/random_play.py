"""Seeded random play on one environment instance, and replaying it on another."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from tabdeep.envs.spaces import Spaces
from tabdeep.envs.wrappers import MASK_KEY, convert_reward

MAX_ACTION_REPEATS = 50


class Call(NamedTuple):
    """A call of `reset` or `step`, with its result."""

    step: int  # within the episode; 0 for the reset
    argument: int  # the seed, or the action index
    observation: np.ndarray  # float64 [observation_size], without offsets
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]

    @property
    def done(self) -> bool:
        return self.terminated or self.truncated

    def has_same_result(self, other: "Call") -> bool:
        first, second = (
            (call.observation.tobytes(), repr(call.reward), call.terminated, call.truncated)
            for call in (self, other)
        )
        return first == second


@dataclass
class RandomPlayer:
    """Plays an environment with Discrete actions, and with its masks in `info`.

    Attributes:
        error: What the environment raised, which ends the play. Training reports such errors.
    """

    env: gymnasium.Env
    spaces: Spaces
    error: BaseException | None = None

    def play(self, seed: int, max_steps: int | None, is_constant: bool = False) -> Iterator[Call]:
        """Yield the calls of episode after episode.

        Each random action is repeated for a heavy-tailed number of steps, which reaches farther
        than a random walk. With `is_constant` it is repeated for as long as it is legal.
        """
        try:
            rng = random.Random(seed)
            while True:
                yield from self._play_episode(rng, max_steps, is_constant)
        except (Exception, SystemExit) as error:
            self.error = error

    def _play_episode(
        self, rng: random.Random, max_steps: int | None, is_constant: bool
    ) -> Iterator[Call]:
        call, action, repeats = self._execute(0, rng.getrandbits(31)), 0, 0
        yield call
        while not call.done and call.step != max_steps:
            legal_actions = self._list_legal_actions(call)
            if action not in legal_actions or (repeats == 0 and not is_constant):
                if not legal_actions:
                    raise ValueError("the action mask has no legal action")
                action = rng.choice(legal_actions)
                repeats = min(int(rng.paretovariate(1.0)), MAX_ACTION_REPEATS)
            call, repeats = self._execute(call.step + 1, action), repeats - 1
            yield call

    def _list_legal_actions(self, call: Call) -> Sequence[int]:
        mask = call.info.get(MASK_KEY) if self.spaces.masked else None
        if mask is None:
            return range(self.spaces.actions)
        return self.spaces.flatten_mask(mask).nonzero()[0].tolist()

    def _execute(self, step: int, argument: int) -> Call:
        reward: Any = 0.0
        terminated = truncated = False
        if step == 0:
            observation, info = self.env.reset(seed=argument)
        else:
            action = argument + self.spaces.first_action
            observation, reward, terminated, truncated, info = self.env.step(action)
        row = self.spaces.flatten_raw([observation])[0]
        flags = bool(terminated), bool(truncated)
        return Call(step, argument, row, convert_reward(reward), *flags, info or {})

    def can_replay(self, calls: list[Call], interference: Iterable[Call] = ()) -> bool:
        """Whether the same seeds and actions give the same results here.

        Args:
            interference: The play of another instance, which advances after each call.
        """
        other_calls = iter(interference)
        legal_actions: Sequence[int] = ()
        try:
            for expected in calls:
                if expected.step > 0 and expected.argument not in legal_actions:
                    return False
                actual = self._execute(expected.step, expected.argument)
                if not actual.has_same_result(expected):
                    return False
                legal_actions = () if actual.done else self._list_legal_actions(actual)
                next(other_calls, None)
        except (Exception, SystemExit):
            return False
        return True
