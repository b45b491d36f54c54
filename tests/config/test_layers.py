from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabdeep import InputError
from tabdeep.config import (
    ALGORITHM_REGISTRY,
    limits,
    load_settings,
    write_yaml,
)

CANONICAL_YAML = "algo: ppo\nlearning_rate: 0.0003\nframes: 100000\nwandb: 'off'\n"


def load_from_file(content, name="settings.yaml", **flags):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(flags, name)


def test_flags_override_file_and_file_overrides_preset():
    settings = load_from_file("gamma: 0.5\nseed: 3\n", seed=4)
    assert (settings.width, settings.gamma, settings.seed) == (128, 0.5, 4)


def test_episodes_and_frames_replace_each_other():
    assert load_settings({"episodes": 5}).frames is None
    assert load_settings({"algo": "qlearning", "preset": "classic", "frames": 5}).episodes is None
    with pytest.raises(InputError, match="not as both"):
        load_settings({"frames": 5, "episodes": 5})


def test_epsilon_fraction_replaces_inherited_epsilon_decay():
    overrides = {"algo": "qlearning", "preset": "classic", "epsilon_fraction": 0.5}
    assert load_settings(overrides).epsilon_decay is None


@pytest.mark.parametrize(
    "content",
    [
        "algo: ppo\nlearning_rate: 3e-4\nframes: 1e5\nwandb: off\n",
        "algo: PPO\nlearning-rate: 3.0e-4\nframes: 100_000\n",
        "---\n# mine\nalgo: 'ppo' \nLearning_Rate: '3e-4'  #\nframes: 1.0E5\nepisodes: None\n",
        CANONICAL_YAML.replace("\n", "\r\n"),
        CANONICAL_YAML.encode("utf-8-sig"),
        CANONICAL_YAML.encode("utf-16"),
    ],
)
def test_yaml_spellings_and_encodings_load_equally(content):
    settings = load_from_file(content, name="mes réglages.yaml")
    assert settings == load_from_file(CANONICAL_YAML)
    assert (settings.learning_rate, settings.frames, type(settings.frames)) == (0.0003, 100000, int)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("learning_rate: fast", "learning_rate"),
        ("learning_rate: .nan", "learning_rate"),
        ("frames: 1.5", "frames"),
        ("frames: true", "frames"),
        ("frames: 1e999999999", "frames"),
        ("learning_rat: 0.1", "Did you mean learning_rate"),
        ("epsilon: 0.1", "epsilon is a setting of qlearning"),
        ("seed: 1\nseed: 2", 'line 2.*duplicate key "seed"'),
        ("num-envs: 1\nnum_envs: 2", "num_envs is given twice"),
        ("seed:1", "a space after the colon"),
        ("seed: [1", "line 1"),
        ("env_kwargs: {walls: {[[0, 1], [1, 1]]: 2}}", "is not YAML.*unhashable"),
        ("figures: !!bool never", "is not YAML.*never"),
        ("algo: qlerning", "Did you mean qlearning"),
        ("algo: sarsa\nlearning_rate: 2", "at most 1"),
        ("preset: fast", "Choose from classic"),
        ("device: gpu", "cpu, cuda"),
        ("seed: !!python/object/apply:os.getpid []", "line 1"),
        ("a: &a [1]\nb: [" + "*a, " * 40 + "]", "aliases"),
        ("#" * (limits.MAX_CONFIG_BYTES + 1), "over the limit"),
        ("wandb_group: é".encode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_invalid_file_error_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load_from_file(content)


def test_tuned_preset_scales_with_grid_size_unless_overridden():
    default, larger = load_settings({}), load_settings({"grid_size": 20})
    assert (larger.frames, larger.gamma**2) == (
        4 * default.frames,
        pytest.approx(default.gamma, abs=1e-3),
    )
    overrides = load_settings({"grid_size": 20, "frames": 5, "gamma": 0.5})
    assert (overrides.frames, overrides.gamma) == (5, 0.5)


@given(
    st.fixed_dictionaries(
        {"algo": st.sampled_from(list(ALGORITHM_REGISTRY))},
        optional={
            "gamma": st.floats(0, 1),
            "learning_rate": st.floats(1e-12, 1),
            "episodes": st.integers(1, 10**12),
            "goals": st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))),
            "wandb_group": st.sampled_from(["off", "1e5", "null", "é: #", "007"]),
            "tensorboard": st.booleans(),
            "env_kwargs": st.dictionaries(st.text("ab-_"), st.booleans() | st.floats(-9, 9)),
        },
    )
)
def test_settings_round_trip_through_yaml(overrides):
    settings = load_settings(overrides)
    write_yaml(Path("config.yaml"), settings.model_dump(mode="json"))
    assert load_settings({}, "config.yaml") == settings


@pytest.mark.parametrize(
    ("overrides", "name", "expected"),
    [
        ({"algo": "dqn", "epsilon": "0.1"}, "final_epsilon", 0.1),
        ({"algo": "dqn", "epsilon": 0.3}, "final_epsilon", 0.2),
        ({"algo": "dqn", "epsilon": 0.1, "final_epsilon": 0.2}, "final_epsilon", 0.2),
        ({"algo": "ppo", "entropy": 0}, "final_entropy", 0),
        ({"algo": "sarsa", "preset": "classic", "epsilon": 0.01}, "final_epsilon", 0.01),
        ({"algo": "qlearning", "preset": "frugal"}, "final_epsilon", 0.486),
        ({"algo": "dqn", "env": "mountaincar", "frames": 9000}, "warmup_frames", 900),
        ({"algo": "dqn", "env": "mountaincar", "frames": 20_000}, "warmup_frames", 10_000),
    ],
)
def test_inherited_values_adapt_to_overrides(overrides, name, expected):
    assert getattr(load_settings(overrides), name) == expected


def test_final_value_in_file_is_limited_only_if_its_schedule_falls():
    falling = "algo: dqn\nlearning_rate: 0.1\nfinal_learning_rate: 0.01\n"
    assert load_from_file(falling, learning_rate=0.001).final_learning_rate == 0.001
    assert load_from_file("algo: dqn\nfinal_epsilon: 0.5\n", epsilon=0.1).final_epsilon == 0.5
