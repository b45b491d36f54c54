"""The one training loop: collect a batch, learn from it, and periodically log and evaluate."""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from tabdeep.acceleration.compilation import collect_compiled_functions
from tabdeep.acceleration.loop import SLICE_SECONDS
from tabdeep.acceleration.threads import use_executor_threads
from tabdeep.algorithms import Algorithm
from tabdeep.checkpoint.model_attributes import get_model_attributes, set_model_attributes
from tabdeep.checkpoint.reflection import is_user_defined
from tabdeep.checkpoint.user_state import UserState
from tabdeep.config import Settings, import_algorithm_class
from tabdeep.data.collector import Collector
from tabdeep.envs.task import Task
from tabdeep.envs.torchrl_env import TorchRLEnv
from tabdeep.evaluation.evaluator import Evaluator
from tabdeep.models import has_custom_forward
from tabdeep.optim.schedules import Progress
from tabdeep.policy.agent import Agent, is_finite
from tabdeep.policy.exploration import Rule
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.training.batch_loop import BatchLoop, make_divergence_error
from tabdeep.training.history import EpisodeLog, MetricLog, Row
from tabdeep.training.intervals import is_evaluation_due, is_row_due
from tabdeep.utils import clock
from tabdeep.utils.global_rng import (
    get_global_rng_state,
    preserve_global_rng_state,
    seed_global_rngs,
    set_global_rng_state,
)
from tabdeep.utils.stateful import Stateful
from tabdeep.utils.torch_globals import get_generators, preserve_rng_state

# The keys of `Trainer.seconds`, as stored in checkpoints and summary.json.
COLLECT, UPDATE, EVALUATE, LOG = "gathering", "updating", "evaluating", "logging"


class Trainer(Stateful):
    """Trains an agent in memory, and writes no files. `settings` come from `resolve_settings`."""

    checkpoint_fields = {
        "user_state": "user_state",  # first, so that a user's load_state_dict overrides it
        "algorithm": "algorithm",
        "collector": "collector",
        "episodes": "episode_log",
        "metrics": "metric_log",
        "seconds": "seconds",
        "best": "best",
        "losses": "losses",
    }

    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        seed = int(create_rng_states(settings.seed, RngPhase.LEARNER, RngConsumer.POLICY, 1)[0, 0])
        self.generators = get_generators(settings.device)
        for generator in self.generators.values():
            generator.manual_seed(seed)
        seed_global_rngs(seed)
        with collect_compiled_functions() as self.compiled_functions:
            self.algorithm: Algorithm = import_algorithm_class(settings.algo)(settings, task.spaces)
        env = TorchRLEnv(task, settings.num_envs, settings.seed, settings.max_steps)
        self.collector = Collector(
            env, self.algorithm.policy, settings.batch_frames, settings.frames, settings.episodes,
            settings,
        )  # fmt: skip
        self.batch_loop = BatchLoop(self.algorithm, self.collector, settings)
        # An algorithm may keep views of the batch, which the collector overwrites.
        built_in = self.algorithm.get_built_in_objects() | {"batch": self.collector.batch}
        self.user_state = UserState(self.algorithm, built_in, settings.device)
        self.agent = Agent(self.algorithm.model, settings.model_dump(mode="json"), epsilon=None)
        self.episode_log, self.metric_log = EpisodeLog(), MetricLog()
        self.seconds = dict.fromkeys((COLLECT, UPDATE, EVALUATE, LOG), 0.0)
        self.losses: dict[str, float] = {}
        self.best: dict[str, Any] | None = None  # the model at its best evaluation so far
        self._update_schedules()

    @property
    def progress(self) -> Progress:
        return self.collector.progress

    @property
    def train_seconds(self) -> float:
        return self.seconds[COLLECT] + self.seconds[UPDATE]

    def run(self) -> Iterator[Row | None]:
        """Train, yielding wherever it is safe to save: the new row of metrics, or else None.

        Batches that are fast and have no row may share one yield, for a fraction of a second.
        """
        algorithm, collector = self.algorithm, self.collector
        has_user_code = is_user_defined(type(algorithm)) or has_custom_forward(algorithm.model)
        with use_executor_threads(self.settings, has_user_code):
            previous, update_seconds = self.progress, math.inf
            self._phase_start = clock.get_time()
            while previous.progress_fraction < 1:
                collector.start_batch()
                collect_seconds = self._record_phase_time(COLLECT)
                if collect_seconds + update_seconds < SLICE_SECONDS:
                    self._run_batch_loop(previous, collect_seconds, update_seconds)
                self._record_losses(algorithm.learn(collector.finish_batch()))
                progress = self._update_schedules()
                update_seconds = self._record_phase_time(UPDATE)
                self.episode_log.add(collector.completed_episodes)
                yield self._collect_metrics(previous, progress)
                previous = progress
                self._record_phase_time(LOG)

    def make_evaluator(self, phase: RngPhase) -> Evaluator:
        assert self.settings.eval_max_steps is not None
        return Evaluator(self.task, self.settings.eval_max_steps, self.settings.seed, phase)

    def make_best_agent(self) -> Agent | None:
        if self.best is None:
            return None
        model = copy.deepcopy(self.algorithm.model)
        model.load_state_dict(self.best["model"])
        set_model_attributes(model, self.best["model_attributes"])
        return Agent(model, self.agent.settings, self.best["epsilon"])

    def check_weights(self) -> None:
        if not is_finite(self.algorithm.model):
            raise make_divergence_error("A weight is NaN or infinite", self.progress.frames)

    def _record_phase_time(self, phase: str) -> float:
        """Add the seconds since the last call to `phase`, and return them."""
        start, self._phase_start = self._phase_start, clock.get_time()
        self.seconds[phase] += self._phase_start - start
        return self._phase_start - start

    def _run_batch_loop(
        self, previous: Progress, collect_seconds: float, update_seconds: float
    ) -> None:
        """The native loop has no clock, so its time is divided as that of the latest batch."""
        self._record_losses(self.batch_loop.run(previous))
        collect_fraction = collect_seconds / max(collect_seconds + update_seconds, 1e-9)
        moved_seconds = collect_fraction * self._record_phase_time(UPDATE)
        self.seconds[UPDATE] -= moved_seconds
        self.seconds[COLLECT] += moved_seconds

    def _update_schedules(self) -> Progress:
        progress, policy = self.progress, self.algorithm.policy
        self.algorithm.update_schedules(progress)
        self.agent.epsilon = None if policy.rule == Rule.SOFTMAX else policy.epsilon
        return progress

    def _record_losses(self, losses: Mapping[str, torch.Tensor]) -> None:
        for name, tensor in losses.items():
            self.losses[name] = value = float(tensor)
            if not math.isfinite(value):
                raise make_divergence_error(f"The {name} became {value}", self.progress.frames)

    def _collect_metrics(self, previous: Progress, progress: Progress) -> Row | None:
        if not is_row_due(self.settings, previous, progress):
            return None
        evaluates = is_evaluation_due(self.settings, previous, progress)
        last = self.metric_log.rows[-1] if self.metric_log.rows else {}
        elapsed = self.train_seconds - (last.get("seconds") or 0)
        row: Row = {
            "frames": progress.frames,
            "seconds": self.train_seconds,
            "episodes": progress.episodes,
            "train_return": self.episode_log.pop_recent_return(),
            "eval_return": self._evaluate() if evaluates else None,
            "frames_per_second": (progress.frames - (last.get("frames") or 0)) / max(elapsed, 1e-9),
            **{name: schedule.value for name, schedule in self.algorithm.schedules.items()},
            **self.losses,
        }
        self.metric_log.rows.append(row)
        return row

    def _evaluate(self) -> float:
        self._record_phase_time(LOG)
        self.check_weights()
        count = min(self.settings.curve_episodes, self.settings.eval_episodes)
        # What a user's model or task draws here must not change the training that follows.
        with preserve_rng_state(torch.device(self.settings.device)), preserve_global_rng_state():
            evaluation = self.make_evaluator(RngPhase.VALIDATION)(self.agent, count)
        mean_return = evaluation.summary["return_mean"]
        if self.best is None or mean_return >= self.best["score"]:
            self.best = {
                "score": mean_return,
                "frames": self.collector.frame_count,
                "epsilon": self.agent.epsilon,
                "model": copy.deepcopy(self.algorithm.model.state_dict()),
                "model_attributes": copy.deepcopy(get_model_attributes(self.algorithm.model)),
            }
        self._record_phase_time(EVALUATE)
        return mean_return

    def state_dict(self) -> dict[str, Any]:
        rng_states = {name: generator.get_state() for name, generator in self.generators.items()}
        state = super().state_dict() | rng_states | {"global_rng": get_global_rng_state()}
        state["retrace_debts"] = [function.retrace_debt for function in self.compiled_functions]
        if self.best is not None and self.best["frames"] == self.collector.frame_count:
            # The same tensors, which the file then holds once.
            state["best"] = self.best | {"model": self.algorithm.model.state_dict()}
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, generator in self.generators.items():
            if generator.device.type == "cpu" or name in state:  # a CPU's save has no GPU stream
                generator.set_state(state[name])
        if state["global_rng"] is not None:
            set_global_rng_state(state["global_rng"])
        debts = state.get("retrace_debts", [])  # a run that PyTorch executed has none
        for function, debt in zip(self.compiled_functions, debts, strict=False):
            function.retrace_debt = int(debt)
        self._update_schedules()
