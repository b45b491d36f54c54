"""The algorithms by name, and their settings, which parse without importing torch."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import model_validator

from tabdeep.config import limits
from tabdeep.config.fields import (
    CaseInsensitive,
    NonNegative,
    NonNegativeInt,
    Positive,
    PositiveInt,
    UnitInterval,
    setting,
)
from tabdeep.config.models import (
    MODEL_REGISTRY,
    BinSettings,
    ModuleSettings,
    NetworkSettings,
    RewardSettings,
    list_models_with_setting,
    normalize_model_name,
)
from tabdeep.config.settings import Settings
from tabdeep.errors import InputError, format_suggestion
from tabdeep.utils.user_modules import find_user_object


class ValueSettings(Settings):
    """Exploration"""

    epsilon: UnitInterval = setting(1.0, "initial probability ε of a random action")
    final_epsilon: UnitInterval | None = setting(None, "final value of ε; constant if unset")
    epsilon_fraction: Positive = setting(
        1.0, "fraction of the budget over which ε decays linearly", le=1
    )
    epsilon_decay: UnitInterval | None = setting(
        None, "instead, multiply ε by this after each episode"
    )
    hold: PositiveInt = setting(
        1, "a random action is repeated for 1 to this many steps", le=limits.MAX_EPISODE_STEPS
    )


class NStepSettings(ValueSettings):
    """Temporal-difference learning"""

    n_step: PositiveInt = setting(1, "rewards summed before the target bootstraps", le=1_000)


class TableSettings(BinSettings, NStepSettings):
    """Temporal-difference learning"""

    trace_decay: UnitInterval = setting(0.0, "instead, λ of replacing eligibility traces")

    @model_validator(mode="after")
    def _check_one_multi_step_method(self) -> Self:
        if self.n_step > 1 and getattr(self, "trace_decay", 0.0) > 0:
            raise ValueError("Give n_step above 1 or trace_decay above 0, and not both.")
        return self


class MonteCarloSettings(BinSettings, ValueSettings):
    """Monte Carlo control"""


class DynaQSettings(TableSettings):
    """Dyna-Q"""

    planning_steps: NonNegativeInt = setting(
        5, "updates from the learnt model after each one from the task", le=10_000
    )


class MinibatchSettings(RewardSettings):
    """DQN and PPO"""

    minibatch_size: PositiveInt = setting(256, "frames in each update", le=limits.MAX_BATCH_FRAMES)


class DQNSettings(NetworkSettings, MinibatchSettings, NStepSettings):
    """DQN"""

    updates: PositiveInt = setting(
        1, "updates for every batch_frames frames", le=limits.MAX_BATCH_FRAMES
    )
    replay_size: PositiveInt = setting(
        100_000, "capacity of the replay buffer, in frames", le=limits.MAX_REPLAY_FRAMES
    )
    warmup_frames: NonNegativeInt = setting(1_000, "frames collected before the first update")
    target_every: PositiveInt = setting(1_000, "frames between updates of the target network")
    target_tau: Positive = setting(
        1.0, "how far the target network then moves: 1 is a hard copy, less is soft", le=1
    )
    double: bool = setting(False, "select the next action with the online network (Double DQN)")
    dueling: bool = setting(False, "learn a state value and advantages (Dueling DQN)")
    loss: Annotated[Literal["huber", "squared"], CaseInsensitive] = setting(
        "huber", "of the TD error"
    )


class ActorCriticSettings(NetworkSettings):
    """Policy gradient"""

    value_weight: Positive = setting(0.5, "weight of the critic's loss")
    entropy: NonNegative = setting(0.01, "initial weight of the entropy bonus")
    final_entropy: NonNegative | None = setting(None, "its final weight; constant if unset")


class ReinforceSettings(ActorCriticSettings):
    """REINFORCE"""


class PPOSettings(ActorCriticSettings, MinibatchSettings):
    """PPO"""

    epochs: PositiveInt = setting(4, "passes over each batch", le=1_000)
    gae_lambda: UnitInterval = setting(0.95, "λ of generalized advantage estimation")
    clip: Positive = setting(0.2, "how far the probability ratio may move from 1", lt=1)
    value_clip: Positive | None = setting(None, "how far a value may move; unclipped if unset")
    normalize_advantages: bool = setting(True, "give each minibatch's advantages mean 0 and sd 1")


class AlgorithmSpec(NamedTuple):
    """A registry entry: `module:Class` within `tabdeep.algorithms`, and the class's settings."""

    entry_point: str
    settings: type[Settings]


ALGORITHM_REGISTRY = {
    "qlearning": AlgorithmSpec("q_learning:QLearning", TableSettings),
    "sarsa": AlgorithmSpec("sarsa:Sarsa", TableSettings),
    "expected-sarsa": AlgorithmSpec("expected_sarsa:ExpectedSarsa", TableSettings),
    "double-q": AlgorithmSpec("double_q:DoubleQ", TableSettings),
    "monte-carlo": AlgorithmSpec("monte_carlo:MonteCarlo", MonteCarloSettings),
    "dyna-q": AlgorithmSpec("dyna_q:DynaQ", DynaQSettings),
    "dqn": AlgorithmSpec("dqn:DQN", DQNSettings),
    "reinforce": AlgorithmSpec("reinforce:Reinforce", ReinforceSettings),
    "ppo": AlgorithmSpec("ppo:PPO", PPOSettings),
}


class UnsupportedPairError(InputError):
    """The algorithm and the model both exist, but cannot be combined."""


def normalize_algorithm_name(algo: str) -> str:
    """Accept spellings such as `PPO` and `Q-learning`. A `module:Class` stays as it is."""
    if ":" in algo:
        return algo.strip()
    letters = "".join(filter(str.isalnum, algo.lower()))
    for name in ALGORITHM_REGISTRY:
        if name.replace("-", "") == letters:
            return name
    raise InputError(
        f"There is no algo {algo!r}.{format_suggestion(algo.lower(), ALGORITHM_REGISTRY)} "
        f"Choose from {', '.join(ALGORITHM_REGISTRY)}, or give your own as module:Class."
    )


def import_algorithm_class(algo: str) -> Any:
    """Import the class that a built-in name or a `module:Class` stands for."""
    spec = ALGORITHM_REGISTRY.get(algo)
    algorithm = find_user_object(f"tabdeep.algorithms.{spec.entry_point}" if spec else algo)
    if not hasattr(algorithm, "learn") or not hasattr(algorithm, "Settings"):
        module, _, name = algo.rpartition(":")
        raise InputError(f"algo: {module} has no subclass of tabdeep's Algorithm named {name!r}.")
    return algorithm


def get_settings_class(algo: str, model: str | None = None) -> type[Settings]:
    """Return the class whose fields are exactly the settings of `algo` with `model`.

    It extends the algorithm's settings class, but lacks the fields that only other models have.
    So `isinstance` tells the algorithm, and the setting `model` tells the model.

    Args:
        model: None stands for the algorithm's default. A user's module is not imported.
    """
    algo = normalize_algorithm_name(algo)
    spec = ALGORITHM_REGISTRY.get(algo)
    settings_class = spec.settings if spec else import_algorithm_class(algo).Settings
    if model is None or (model := normalize_model_name(str(model))) == settings_class.default_model:
        return settings_class
    if settings_class.default_model is None:
        raise UnsupportedPairError(
            f"model does not apply to {algo}, which builds its own model: its Settings extend "
            "neither TableSettings nor NetworkSettings."
        )
    return _combine_settings(settings_class, model if model in MODEL_REGISTRY else None)


def list_settings_classes() -> list[type[Settings]]:
    """Return classes that together have every built-in setting, for `--help` and the manual."""
    return [*MODEL_REGISTRY.values(), *(spec.settings for spec in ALGORITHM_REGISTRY.values())]


@cache
def _combine_settings(algorithm_settings: type[Settings], model: str | None) -> type[Settings]:
    """`model` is None for a user's module."""
    model_settings = MODEL_REGISTRY[model] if model else ModuleSettings
    kept_names = model_settings.model_fields.keys() | RewardSettings.model_fields.keys()
    # Pydantic removes an inherited field that a subclass annotates as a ClassVar.
    annotations = {
        name: ClassVar[Any]
        for name in algorithm_settings.model_fields.keys() - kept_names
        if (models := list_models_with_setting(name)) and model not in models
    }
    bases = (algorithm_settings, model_settings)
    return type(
        algorithm_settings.__name__,
        bases[:1] if issubclass(*bases) else bases,
        {"__module__": __name__, "__annotations__": annotations, "default_model": model},
    )
