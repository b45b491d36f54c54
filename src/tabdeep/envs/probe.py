"""A short, seeded probe that measures what an environment's declared spaces do not say.

Its length is a number of steps and its seed is fixed, so every run of a task gets the same result.
It plays on instances of its own and restores the global generators, so training is unaffected.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice

import gymnasium
import numpy as np
from pydantic import Field

from tabdeep.config import limits
from tabdeep.config.fields import FrozenModel
from tabdeep.envs.observed_dimensions import describe_dimensions, measure_dimension
from tabdeep.envs.random_play import Call, RandomPlayer
from tabdeep.envs.seeding import GLOBAL_MODULES, SeededGenerators, hash_global_rng_states
from tabdeep.envs.spaces import Spaces
from tabdeep.errors import InputError, UserCodeError
from tabdeep.utils.construction_seed import seed_construction
from tabdeep.utils.global_rng import preserve_global_rng_state

# Without a step limit, a greedy policy could loop for ever.
FALLBACK_STEP_LIMIT = 1_000
PROBE_SEED = 1
MAX_SAMPLED_VALUES = 4_000_000
# The probe ends early once it has played this many times longer than it took to see anything new.
SATURATION_FACTOR = 10
REPLAYED_CALLS = 200
TRACKED_EPISODES = 100  # in which draws from the global generators are attributed to a method
LONG_EPISODE_BUDGET_FACTOR = 5
STEP_LIMIT_MARGIN = 4


class ProbeResult(FrozenModel):
    """The probe's decisions. The defaults trust the environment.

    Attributes:
        max_steps: The environment's step limit, or else the fallback.
        ends_episodes: Whether it truncates its episodes itself, or ends them after a long time.
        is_repeatable: Whether an episode depends only on its seed and actions.
        is_independent: Whether instances leave each other alone.
        reset_modules, step_modules: The global generators that `reset` and `step` draw from.
    """

    spaces: Spaces
    max_steps: int = Field(ge=1)
    ends_episodes: bool = False
    is_repeatable: bool = True
    is_independent: bool = True
    reset_modules: list[str] = []
    step_modules: list[str] = []
    info_keys: list[str] = []
    notes: list[str] = []


@dataclass
class _Sample:
    """What one stretch of random play showed."""

    observations: list[np.ndarray] = field(default_factory=list)
    info_keys: set[str] = field(default_factory=set)
    modules: dict[str, set[str]] = field(default_factory=lambda: {"reset": set(), "step": set()})
    step_count: int = 0
    last_discovery_step: int = 0
    observation_hashes: set[int] = field(default_factory=set)
    has_truncation: bool = False
    has_unfinished_episode: bool = False

    def add(self, call: Call, max_steps: int) -> None:
        if len(self.observations) * len(call.observation) < MAX_SAMPLED_VALUES:
            self.observations.append(call.observation)
        self.info_keys.update(map(str, call.info))
        self.step_count += call.step > 0
        self.has_truncation |= call.truncated
        self.has_unfinished_episode |= call.step == max_steps and not call.done
        if (observation_hash := hash(call.observation.tobytes())) not in self.observation_hashes:
            self.observation_hashes.add(observation_hash)
            self.last_discovery_step = self.step_count

    @property
    def is_saturated(self) -> bool:
        required = max(FALLBACK_STEP_LIMIT, SATURATION_FACTOR * self.last_discovery_step)
        return self.step_count >= required


@dataclass
class Probe:
    """Probes the environment that `make_env` constructs, for about `step_count` steps.

    Attributes:
        step_limit: The environment's own, if it has one.
        is_trusted: Whether it is one of Gymnasium's, which are repeatable and independent.
    """

    make_env: Callable[[], gymnasium.Env]
    spaces: Spaces
    step_limit: int | None
    step_count: int
    is_trusted: bool

    def run(self) -> ProbeResult:
        with preserve_global_rng_state(), seed_construction(PROBE_SEED), ExitStack() as self._stack:
            player = self._make_player()
            max_steps = self.step_limit or FALLBACK_STEP_LIMIT
            sample = self._collect_sample(player, max_steps)
            long_length = None
            if self.step_limit is None and sample.has_unfinished_episode and not player.error:
                long_length = self._find_long_episode(player)
            if long_length:
                max_steps = min(STEP_LIMIT_MARGIN * long_length, limits.MAX_EPISODE_STEPS)
                sample = self._collect_sample(player, max_steps, max(long_length, self.step_count))
            modules = sorted(sample.modules["reset"]), sorted(sample.modules["step"])
            is_repeatable, is_independent = self._check_instances(player, max_steps, modules)
        result = ProbeResult(
            spaces=self._measure_spaces(sample),
            max_steps=max_steps,
            ends_episodes=sample.has_truncation or long_length is not None,
            is_repeatable=is_repeatable,
            is_independent=is_independent,
            reset_modules=modules[0],
            step_modules=modules[1],
            info_keys=sorted(sample.info_keys),
        )
        notes = [f"Probed the environment with {sample.step_count:,} random steps."]
        if player.error:
            notes.append(f"The probe stopped early at {player.error!r:.200}.")
        if long_length:
            notes.append(
                f"An episode ended by itself after {long_length:,} steps, "
                f"so the default step limit is {max_steps:,}."
            )
        notes += describe_dimensions(self.spaces.dimensions, result.spaces.dimensions)
        return result.model_copy(update={"notes": [*notes, *_describe_instances(result)]})

    def _make_player(self, modules: tuple[list[str], list[str]] = ([], [])) -> RandomPlayer:
        env = self.make_env()
        self._stack.callback(_close_quietly, env)
        return RandomPlayer(
            env if self.is_trusted else SeededGenerators(env, *modules), self.spaces
        )

    def _collect_sample(self, player: RandomPlayer, max_steps: int, step_count: int = 0) -> _Sample:
        sample, step_count = _Sample(), step_count or self.step_count
        episode_count, states = 0, hash_global_rng_states()
        for call in player.play(PROBE_SEED, max_steps):
            sample.add(call, max_steps)
            episode_count += call.step == 0
            is_end = call.done or call.step == max_steps
            is_last = sample.step_count >= step_count or (is_end and sample.is_saturated)
            if (call.step == 0 or is_end or is_last) and episode_count <= TRACKED_EPISODES:
                previous_states, states = states, hash_global_rng_states()
                changed = (name for name in GLOBAL_MODULES if states[name] != previous_states[name])
                sample.modules["step" if call.step else "reset"].update(changed)
            if is_last:
                break
        return sample

    def _find_long_episode(self, player: RandomPlayer) -> int | None:
        """Return the length of an episode that time ends after the fallback limit, if any."""
        budget = LONG_EPISODE_BUDGET_FACTOR * self.step_count
        calls = islice(player.play(PROBE_SEED, None), budget)
        end = next((call for call in calls if call.done and call.step > FALLBACK_STEP_LIMIT), None)
        if end is None or end.truncated:
            return end and end.step
        # Random play may just have found a goal. A policy that is stuck then never ends its
        # episode, and a higher limit would only make its evaluation slow.
        calls = islice(player.play(PROBE_SEED, None, True), STEP_LIMIT_MARGIN * end.step)
        return end.step if any(call.done for call in calls) else None

    def _check_instances(
        self, used: RandomPlayer, max_steps: int, modules: tuple[list[str], list[str]]
    ) -> tuple[bool, bool]:
        """Replay a new instance's first episodes, and return (is_repeatable, is_independent)."""
        if self.is_trusted:
            return True, True
        assert isinstance(used.env, SeededGenerators)
        used.env.set_modules(*modules)
        try:
            other = self._make_player(modules)
            used = self._make_player(modules) if used.error else used
        except (UserCodeError, InputError):  # such as a simulator that accepts one client
            return False, False
        call_count = min(REPLAYED_CALLS, self.step_count)
        calls = list(islice(other.play(PROBE_SEED, max_steps), call_count))
        # In other orders too, in case a cycle through some data has just returned to its start.
        second_start = next((i for i, call in enumerate(calls) if i and call.step == 0), 0)
        if used.can_replay(2 * calls[second_start:] + calls):
            return True, used.can_replay(calls, other.play(PROBE_SEED + 1, max_steps))
        unused = self._make_player(modules)
        return False, unused.can_replay(calls, other.play(PROBE_SEED + 1, max_steps))

    def _measure_spaces(self, sample: _Sample) -> Spaces:
        columns = np.reshape(sample.observations, (-1, len(self.spaces.dimensions))).T
        dimensions = list(map(measure_dimension, self.spaces.dimensions, columns))
        return self.spaces.replace(dimensions=dimensions)


def _close_quietly(env: gymnasium.Env) -> None:
    """The first instance was closed without error, but a shared simulator may close only once."""
    with suppress(Exception):
        env.close()


def _describe_instances(result: ProbeResult) -> Iterator[str]:
    if modules := sorted({*result.reset_modules, *result.step_modules}):
        yield f"It draws from {' and '.join(modules)}, which tabdeep seeds for each episode."
    if not result.is_independent:
        finding = "share state" if result.is_repeatable else "may share state"
        yield f"Its instances {finding}, so one instance is used for everything (num_envs 1)."
    if not result.is_repeatable:
        yield (
            "An episode depends on more than its seed, such as on earlier episodes. Evaluation "
            "therefore plays its episodes in sequence on one instance, and a resume is not exact."
        )
