"""Evaluating an agent, in the same way for every algorithm.

Episode i has its own random streams, and an environment plays one episode and then waits. So short
episodes are not favoured, and the number of parallel environments does not change the result.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tabdeep.data.episode_statistics import EPISODE_DTYPE, EpisodeStatistics
from tabdeep.data.rollout import collect_rollout
from tabdeep.envs.compiled_vector import CompiledVectorEnv
from tabdeep.envs.episode_info import tabulate_info
from tabdeep.envs.task import SUCCESS, SUCCESS_DEFINED, Task
from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.evaluation.optimal_return import compute_optimal_return
from tabdeep.policy.agent import Agent
from tabdeep.policy.exploration import Policy, Rule
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.utils import run_files
from tabdeep.utils.csv_files import write_csv
from tabdeep.utils.files import write_json
from tabdeep.utils.global_rng import preserve_global_rng_state, seed_global_rngs
from tabdeep.utils.intervals import compute_t_interval

# A few pilot episodes show how many more an evaluation with a step budget can afford.
PILOT_EPISODES = 5
# A greedy policy that loops runs into the fallback step limit. An evaluation plays about this
# many such episodes at most, which the pilot decides, so that no episode is dropped for its result.
MAX_CUT_VALIDATION_EPISODES = 10
MAX_CUT_FINAL_EPISODES = 100
# The budget of `random_return`, and of `sampled_return`.
REFERENCE_STEPS = 20_000
MAX_REFERENCE_EPISODES = 1_000
COMPILED_BATCH_FRAMES = 4_096


def get_success_flags(episodes: np.ndarray) -> list[int | None]:
    """Return 1 or 0 for each episode, or None where the task does not define success."""
    return [
        int(events & SUCCESS > 0) if events & SUCCESS_DEFINED else None
        for events in episodes["events"].tolist()
    ]


@dataclass(frozen=True)
class Evaluation:
    episodes: np.ndarray  # an `EPISODE_DTYPE` record each
    summary: dict[str, Any]
    info_columns: dict[str, list[float | None]]

    def write(self, output_directory: Path) -> None:
        """Write eval.csv and eval.json."""
        columns = {
            "episode": range(1, len(self.episodes) + 1),
            "return": self.episodes["return"].tolist(),
            "length": self.episodes["length"].tolist(),
            "success": get_success_flags(self.episodes),
            **{f"info_{key}": column for key, column in self.info_columns.items()},
        }
        rows = zip(*columns.values(), strict=True)
        write_csv(output_directory / run_files.EVAL_EPISODES_FILE, list(columns), rows)
        write_json(output_directory / run_files.EVAL_SUMMARY_FILE, self.summary)


@dataclass
class _EpisodeResults:
    """The results of the episodes so far, in the order of their indices."""

    rounds: list[np.ndarray] = field(default_factory=list)
    infos: list[dict[str, float]] = field(default_factory=list)
    episode_count: int = 0
    cut_count: int = 0
    unseen_count: int = 0

    @property
    def episodes(self) -> np.ndarray:
        return np.concatenate(self.rounds)


@dataclass
class Evaluator:
    """Plays episodes of `task` greedily, or with `sample` as the training policy does.

    In the phase VALIDATION it leaves out the optimum and the reference returns.
    """

    task: Task
    max_steps: int
    seed: int
    phase: RngPhase = RngPhase.EVALUATION
    sample: bool = False
    plays_all_episodes: bool = False  # even if the fallback step limit cuts most of them

    @property
    def is_final(self) -> bool:
        return self.phase != RngPhase.VALIDATION

    def __call__(self, agent: Agent, episode_count: int) -> Evaluation:
        model: Any = agent.model
        # Only a table that holds just the visited states knows which those are.
        has_unseen_states = self.is_final and getattr(model, "is_hashed", False)
        count_unseen = model.count_unseen if has_unseen_states else None
        with self._open_envs(episode_count) as envs:
            get_budget = self._get_cut_budget if self._has_cut_budget() else None
            results = self._play(agent, envs, episode_count, get_budget, count_unseen)
            info_columns = tabulate_info(results.infos)
            summary = self._summarize(results, info_columns)
            if count_unseen:
                step_count = int(results.episodes["length"].sum())
                summary["unseen_state_rate"] = results.unseen_count / step_count
            if self.is_final:
                summary |= self._compute_references(agent, envs, summary)
        return Evaluation(results.episodes, summary, info_columns)

    def _has_cut_budget(self) -> bool:
        if self.plays_all_episodes or self.task.has_step_limit:
            return False
        is_probed = self.task.get_probe_result() is not None  # so its steps are Python calls
        return is_probed and self.task.is_fallback_limit(self.max_steps)

    def _get_cut_budget(self, pilot: _EpisodeResults) -> float:
        max_cut_count = MAX_CUT_FINAL_EPISODES if self.is_final else MAX_CUT_VALIDATION_EPISODES
        return max_cut_count * pilot.episode_count / pilot.cut_count if pilot.cut_count else np.inf

    @contextmanager
    def _open_envs(self, episode_count: int) -> Iterator[VectorEnv]:
        round_count = math.ceil(episode_count / self.task.eval_num_envs)
        num_envs = math.ceil(episode_count / round_count)
        # A user's environment or model may draw from the global generators.
        with (
            preserve_global_rng_state(),
            closing(self.task.make_evaluation_env(num_envs, self.max_steps)) as envs,
        ):
            seed_global_rngs(self.seed)
            yield envs

    def start(
        self, agent: Agent, envs: VectorEnv, first_episode: int, episode_count: int | None = None
    ) -> Policy:
        """Reset `envs` to the episodes from index `first_episode` on, and return their policy."""
        task_states, policy_states = (
            create_rng_states(self.seed, self.phase, consumer, envs.num_envs, first_episode)
            for consumer in (RngConsumer.TASK, RngConsumer.POLICY)
        )
        envs.restart(task_states, episode_count)
        sampling_rule = Rule.SOFTMAX if agent.epsilon is None else Rule.EPSILON_GREEDY
        policy = Policy(
            agent.inference, sampling_rule if self.sample else Rule.GREEDY, policy_states
        )
        policy.epsilon = agent.epsilon or 0.0
        return policy

    def _play(
        self,
        agent: Agent,
        envs: VectorEnv,
        episode_count: int,
        get_budget: Callable[[_EpisodeResults], float] | None = None,
        count_unseen: Callable[[np.ndarray], int] | None = None,
    ) -> _EpisodeResults:
        """Play `episode_count` episodes, or as many as `get_budget` allows after the pilot."""
        round_count = math.ceil(episode_count / envs.num_envs)
        table = agent.inference.get_lookup_table(envs.num_envs, round_count * self.max_steps)
        results = _EpisodeResults()

        def play_until(total: int) -> None:
            while (remaining := total - results.episode_count) > 0:
                policy = self.start(agent, envs, results.episode_count, remaining)
                self._play_round(envs, policy, table, results, count_unseen)

        if get_budget:
            play_until(min(episode_count, PILOT_EPISODES))
            episode_count = int(min(episode_count, get_budget(results)))
        play_until(episode_count)
        return results

    def _play_round(
        self,
        envs: VectorEnv,
        policy: Policy,
        table: np.ndarray | None,
        results: _EpisodeResults,
        count_unseen: Callable[[np.ndarray], int] | None,
    ) -> None:
        """Play one episode in each active environment."""
        episodes = np.empty(np.count_nonzero(envs.active), EPISODE_DTYPE)
        # Compiled steps are cheaper than a pass of this loop, even those past an episode's end.
        is_compiled = isinstance(envs, CompiledVectorEnv)
        num_steps = np.clip(COMPILED_BATCH_FRAMES // envs.num_envs, 1, 64) if is_compiled else 1
        batch = TransitionBuffer.empty(envs.num_envs, int(num_steps), envs.spaces)
        statistics = EpisodeStatistics(envs.num_envs)
        while envs.active.any():
            collect_rollout(envs, policy, batch, table)
            if count_unseen:
                is_in_episode = envs.active[:, None] & (batch.done.cumsum(1) == batch.done)
                results.unseen_count += count_unseen(batch.observation[is_in_episode])
            if len(completed := statistics.add(batch)):
                env_indices, firsts = np.unique(completed["copy"], return_index=True)
                episodes[env_indices] = completed[firsts]
                if self.task.is_fallback_limit(self.max_steps):
                    results.cut_count += self._count_cut_episodes(envs, batch, completed[firsts])
                envs.active[env_indices] = batch.done[:] = False
        results.rounds.append(episodes)
        results.infos += envs.list_episode_infos()[: len(episodes)]
        results.episode_count += len(episodes)

    def _count_cut_episodes(
        self, envs: VectorEnv, batch: TransitionBuffer, episodes: np.ndarray
    ) -> int:
        """Count those of `episodes`, each the first to end in `batch`, that `max_steps` ended."""
        return sum(
            not batch.terminated[env_index, batch.done[env_index].argmax()]
            and not envs.is_self_truncated(env_index)
            for env_index in episodes["copy"][episodes["length"] == self.max_steps]
        )

    def _summarize(
        self, results: _EpisodeResults, info_columns: dict[str, list[float | None]]
    ) -> dict[str, Any]:
        episodes = results.episodes
        returns, events = episodes["return"], episodes["events"]
        interval = compute_t_interval(returns)
        has_success = np.any(events & SUCCESS_DEFINED)
        return {
            "episodes": len(episodes),
            "seed": self.seed,
            "sample": self.sample,
            "max_steps": self.max_steps,
            "return_mean": float(returns.mean()),
            "return_std": float(returns.std(ddof=1)) if interval else None,
            "return_ci95": list(interval) if interval else None,
            "length_mean": float(episodes["length"].mean()),
            "success_rate": float(np.mean(events & SUCCESS > 0)) if has_success else None,
            **self.task.compute_metrics(episodes["length"], events),
            "optimum": None,
            "info": {
                key: float(np.mean([value for value in column if value is not None]))
                for key, column in info_columns.items()
            },
            "cut_rate": results.cut_count / len(episodes),
            "unseen_state_rate": None,
        }

    def _compute_references(
        self, agent: Agent, envs: VectorEnv, summary: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the optimum, and the mean returns of the random and the training policy."""
        mean_return = summary["return_mean"]
        count = min(summary["episodes"], MAX_REFERENCE_EPISODES)
        optimum = compute_optimal_return(self.task, self.max_steps)

        def estimate_return(epsilon: float | None) -> float:
            explorer = copy.copy(agent)
            explorer.epsilon = epsilon
            results = replace(self, sample=True)._play(explorer, envs, count, _get_reference_budget)
            return float(results.episodes["return"].mean())

        return {
            "optimum": optimum and optimum._asdict() | {"gap": optimum.value - mean_return},
            "random_return": estimate_return(1.0),
            "sampled_return": mean_return if self.sample else estimate_return(agent.epsilon),
        }


def _get_reference_budget(pilot: _EpisodeResults) -> float:
    return REFERENCE_STEPS / pilot.episodes["length"].mean()
