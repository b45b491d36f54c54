import pytest

from tabdeep import InputError
from tabdeep.config import ALGORITHM_REGISTRY, get_settings_class, load_settings
from tabdeep.config.algorithms import UnsupportedPairError, import_algorithm_class

NAMES = {"bins", "tilings", "width", "max_grad_norm", "dueling", "trace_decay", "normalize_rewards"}


@pytest.mark.parametrize(
    ("algo", "model", "expected"),
    [
        ("sarsa", None, {"bins", "trace_decay"}),
        ("sarsa", "TILES", {"bins", "tilings", "trace_decay"}),
        ("sarsa", "mlp", {"width", "max_grad_norm", "normalize_rewards"}),
        ("monte-carlo", "table", {"bins"}),
        ("dqn", None, {"width", "max_grad_norm", "dueling", "normalize_rewards"}),
        ("dqn", "table", {"bins", "normalize_rewards"}),
        ("dqn", "mine:Network", {"max_grad_norm", "normalize_rewards"}),
    ],
)
def test_settings_class_has_only_the_fields_of_the_pair(algo, model, expected):
    assert get_settings_class(algo, model).model_fields.keys() & NAMES == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model": "tile"}, "There is no model 'tile'. Did you mean tiles"),
        ({"algo": "sarsa", "tilings": 4}, "tilings is a setting of the model tiles"),
        ({"algo": "ppo", "model": "table", "width": 4}, "width is a setting of the model mlp"),
        ({"algo": "sarsa", "model": "mlp", "trace_decay": 0.5}, "need binary features"),
        ({"algo": "dqn", "trace_decay": 0.5}, "trace_decay is a setting of qlearning, sarsa"),
        ({"algo": "sarsa", "trace_decay": 0.5, "n_step": 2}, "not both"),
        ({"algo": "ppo", "model": "tiles", "learning_rate": 2}, "at most 1"),
    ],
)
def test_inapplicable_setting_is_refused_with_the_reason(overrides, message):
    with pytest.raises(InputError, match=message):
        load_settings(overrides)


def test_model_is_refused_for_an_algorithm_that_builds_its_own():
    with pytest.raises(UnsupportedPairError, match="builds its own model"):
        get_settings_class("stateful_algorithms:NetworkReinforce", "table")


def test_registry_names_each_algorithms_own_settings_class():
    for name, spec in ALGORITHM_REGISTRY.items():
        assert import_algorithm_class(name).Settings is spec.settings
