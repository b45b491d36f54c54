import shutil

import pytest
from helpers import ROOT
from report.factories import load_comparison, make_run

from tabdeep.config import read_yaml, validate_settings, write_yaml
from tabdeep.config.algorithms import get_settings_class


@pytest.mark.parametrize("algo", ["qlearning", "dqn"])
def test_format_1_run_groups_with_equal_current_run(algo, tmp_path):
    stored = ROOT / f"tests/fixtures/format-1/study/runs/FrozenLake-v1-{algo}-seed-0"
    shutil.copytree(stored, tmp_path / "stored")
    path = shutil.copytree(stored, tmp_path / "current") / "config.yaml"
    settings = validate_settings(get_settings_class(algo), read_yaml(path) | {"seed": 7})
    write_yaml(path, settings.model_dump(mode="json"))
    (method,) = load_comparison(tmp_path).methods
    assert sorted(run.seed for run in method.group.runs) == [0, 7]


def test_user_algorithm_gets_defaults_without_import(tmp_path):
    make_run(tmp_path / "a", "absent_module:Mine", seed=0)
    make_run(tmp_path / "b", "absent_module:Mine", seed=1, hold=1, wrappers=[], random_goals=False)
    make_run(tmp_path / "c", "absent_module:Mine", seed=0, hold=8)
    seed_counts = {item.name: len(item.group.runs) for item in load_comparison(tmp_path).methods}
    assert seed_counts == {"absent_module:Mine with hold 1": 2, "absent_module:Mine with hold 8": 1}


def test_action_mask_separates_methods_on_user_environment(tmp_path):
    for action_mask in ("auto", "off"):
        make_run(tmp_path / action_mask, env="games:TicTacToe", action_mask=action_mask)
    assert len(load_comparison(tmp_path).methods) == 2
