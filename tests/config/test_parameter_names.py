import pytest

from tabdeep.cli import main
from tabdeep.config import get_settings_class
from tabdeep.config.parameter_names import EQUIVALENTS


@pytest.mark.parametrize("command", ["train --algo dqn", "train --algo ppo", "compare"])
@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--total-timesteps", "frames"),
        ("--buffer-size", "replay_size"),
        ("--learning-starts", "warmup_frames"),
        ("--lr", "learning_rate"),
        ("--ent-coef", "entropy"),
    ],
)
def test_other_librarys_flag_suggests_our_setting(command, flag, expected, capsys):
    assert main([*command.split(), flag, "1"]) == 2
    assert f"Did you mean {expected}?" in capsys.readouterr().err


def test_equivalents_map_unknown_names_to_existing_settings():
    settings = {name for algo in ("dqn", "ppo") for name in get_settings_class(algo).model_fields}
    for entry in EQUIVALENTS:
        assert entry.setting in settings
        assert settings.isdisjoint([*entry.stable_baselines3, *entry.cleanrl, *entry.abbreviations])
