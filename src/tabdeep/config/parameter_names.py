"""The names that Stable-Baselines3 and CleanRL give our settings, for suggestions and the docs."""

from collections.abc import Iterable
from typing import NamedTuple

from tabdeep.errors import format_suggestion


class Equivalent(NamedTuple):
    setting: str
    stable_baselines3: tuple[str, ...] = ()
    cleanrl: tuple[str, ...] = ()
    difference: str = ""
    abbreviations: tuple[str, ...] = ()  # common in other code, and not in the docs table


EQUIVALENTS = (
    Equivalent("env", (), ("env_id",)),
    Equivalent("frames", ("total_timesteps", "n_timesteps"), ("total_timesteps",), "", ("steps",)),
    Equivalent("num_envs", ("n_envs",)),
    Equivalent(
        "batch_frames",
        ("n_steps", "train_freq"),
        ("num_steps", "train_frequency"),
        "counts the frames of all environments together",
    ),
    Equivalent("minibatch_size", ("batch_size",), ("batch_size", "num_minibatches"), "in frames"),
    Equivalent("learning_rate", abbreviations=("lr", "alpha")),
    Equivalent("final_learning_rate", (), ("anneal_lr",), "0 anneals the rate to zero"),
    Equivalent("width", ("net_arch", "policy_kwargs"), (), "with `depth` hidden layers"),
    Equivalent("activation", ("activation_fn",)),
    Equivalent("replay_size", ("buffer_size",), ("buffer_size",)),
    Equivalent("warmup_frames", ("learning_starts",), ("learning_starts",)),
    Equivalent("updates", ("gradient_steps",)),
    Equivalent("target_every", ("target_update_interval",), ("target_network_frequency",)),
    Equivalent("target_tau", ("tau",), ("tau",)),
    Equivalent("epsilon", ("exploration_initial_eps",), ("start_e",), "", ("eps",)),
    Equivalent("final_epsilon", ("exploration_final_eps",), ("end_e",)),
    Equivalent("epsilon_fraction", ("exploration_fraction",), ("exploration_fraction",)),
    Equivalent("epochs", ("n_epochs",), ("update_epochs",)),
    Equivalent("clip", ("clip_range",), ("clip_coef",)),
    Equivalent("value_clip", ("clip_range_vf",), ("clip_vloss",), "a range, not a switch"),
    Equivalent("entropy", ("ent_coef",), ("ent_coef",)),
    Equivalent("value_weight", ("vf_coef",), ("vf_coef",)),
    Equivalent("normalize_advantages", ("normalize_advantage",), ("norm_adv",)),
    Equivalent("scale_inputs", ("norm_obs",), (), "`running` matches `VecNormalize`"),
    Equivalent("normalize_rewards", ("norm_reward",)),
    Equivalent("eval_every", ("eval_freq",), (), "in frames"),
    Equivalent("eval_episodes", ("n_eval_episodes",)),
    Equivalent("tensorboard", ("tensorboard_log",), (), "a switch; logs go in the run directory"),
    Equivalent("wandb", (), ("track",), "`offline` or `online`"),
)


def suggest_setting(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " Did you mean X?" for another library's name or a misspelling, or else ""."""
    for entry in EQUIVALENTS:
        if name in (*entry.stable_baselines3, *entry.cleanrl, *entry.abbreviations):
            return f" Did you mean {entry.setting}?"
    return format_suggestion(name, known, cutoff)
