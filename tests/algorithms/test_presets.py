"""The default presets still learn, and the shipped studies score them on held-out seeds."""

import pytest
from helpers import train_to_completion

from tabdeep.config import get_configs_directory, read_yaml
from tabdeep.streams import RngPhase

FIRST_HELD_OUT_SEED = 100
MIN_RETURNS = {"gridworld": 414, "mountaincar": -110}  # the thresholds of docs/benchmarks.md


@pytest.mark.parametrize("algo", ["qlearning", "dqn", "ppo"])
@pytest.mark.parametrize("env", MIN_RETURNS)
def test_default_preset_reaches_min_return(env, algo):
    # Validation uses its own random streams, so shortening it does not change what is learnt.
    trainer = train_to_completion(
        env=env, algo=algo, seed=FIRST_HELD_OUT_SEED, threads=1, curve_episodes=1
    )
    evaluation = trainer.make_evaluator(RngPhase.EVALUATION)(
        trainer.agent, trainer.settings.eval_episodes
    )
    assert evaluation.summary["return_mean"] >= MIN_RETURNS[env]


def test_studies_of_default_presets_use_held_out_seeds():
    studies = {
        path.stem: read_yaml(path) for path in get_configs_directory().glob("studies/*.yaml")
    }
    seeds = {name: study["seeds"] for name, study in studies.items() if "preset" not in study}
    assert seeds["table-or-network"] == list(range(100, 110))
    assert all(min(study_seeds) >= FIRST_HELD_OUT_SEED for study_seeds in seeds.values())
