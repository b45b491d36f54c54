from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec

from tabdeep.config import (
    ALGORITHM_REGISTRY,
    MODEL_REGISTRY,
    get_configs_directory,
    has_own_preset,
    load_settings,
)
from tabdeep.config.task_registry import TASK_REGISTRY

TABULAR_ALGORITHMS = [
    name for name, spec in ALGORITHM_REGISTRY.items() if spec.settings.default_model == "table"
]


def test_each_preset_file_is_valid_and_selected_by_its_path():
    root = get_configs_directory()
    paths = [path for path in root.rglob("*.yaml") if path.parent.name not in ("studies", "sweeps")]
    assert len(paths) >= 47
    for path in paths:
        env, *model = path.relative_to(root).parent.parts
        algo = next(name for name in ALGORITHM_REGISTRY if path.stem.startswith(name))
        preset = path.stem.removeprefix(algo).lstrip("-") or "tuned"
        overrides = {"algo": algo, "env": env, "preset": preset, "model": "".join(model) or None}
        assert load_settings(overrides) == load_settings(overrides, path), path


@pytest.mark.parametrize("model", [*MODEL_REGISTRY, "mine:Network"])
def test_each_algorithm_has_a_default_preset_for_the_model(model):
    for algo in ALGORITHM_REGISTRY:
        settings = load_settings({"algo": algo, "model": model, "env": "Taxi-v4"})
        assert settings.model == model and settings.frames > 100_000
        assert (settings.learning_rate > 0.01) == (model in ("table", "tiles"))


@pytest.mark.parametrize("env", [*TASK_REGISTRY, "Blackjack-v1", "mine:Maze-v0"])
def test_textbook_preset_updates_every_step_with_constant_rates(env):
    for algo in TABULAR_ALGORITHMS:
        for model in ("table", "tiles"):
            values = dict(
                load_settings({"algo": algo, "model": model, "env": env, "preset": "textbook"})
            )
            assert [values[name] for name in ("num_envs", "batch_frames", "gamma")] == [1, 1, 1]
            assert values["initial_value"] == values["initial_spread"] == 0
            for name in ("learning_rate", "epsilon"):
                assert values[f"final_{name}"] is values[f"{name}_decay"] is None


def test_sarsa_takes_the_preset_of_qlearning():
    settings = load_settings({"algo": "sarsa", "env": "cliffwalking", "preset": "textbook"})
    assert (settings.learning_rate, settings.gamma, settings.episodes) == (0.5, 1.0, 500)


def test_grid_map_takes_the_default_preset():
    Path("map.txt").write_text("S.G\n...\n")
    settings = load_settings({"algo": "qlearning", "grid_map": "map.txt"})
    assert settings.gamma == load_settings({"algo": "qlearning", "env": "Taxi-v4"}).gamma


def test_has_own_preset_is_true_only_for_a_task_with_a_directory():
    assert has_own_preset("MountainCar") and not has_own_preset("FrozenLake-v1")


@pytest.mark.parametrize(("package", "expected"), [("minigrid", True), ("mine", False)])
def test_third_party_id_has_its_preset_only_if_its_own_package_defines_it(
    package, expected, monkeypatch
):
    task_id = "MiniGrid-DoorKey-5x5-v0"
    monkeypatch.setitem(gymnasium.registry, task_id, EnvSpec(task_id, f"{package}.envs:DoorKeyEnv"))
    assert has_own_preset(task_id) == has_own_preset(f"{package}:{task_id}") == expected
    assert not has_own_preset(f"{package}:CliffWalking")
