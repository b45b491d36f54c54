"""`compare --tune-trials`, on real runs and a mock objective."""

import json
import shutil
from pathlib import Path

import pytest

import tabdeep
from tabdeep import InputError
from tabdeep.config import load_settings, read_yaml
from tabdeep.study import candidates, jobs
from tabdeep.study.equal_tuning import resolve_trial_counts
from tabdeep.study.runs import StudyRun
from tabdeep.study.spec import DEFAULT_TUNE_TRIALS, FIRST_TUNING_SEED

pytestmark = pytest.mark.usefixtures("in_process_pool", "disable_report")

STUDY = {"env": "Taxi-v4", "algo": "qlearning", "frames": 512, "eval_episodes": 4, "seeds": 1}
STUDY |= {"tune_trials": 3, "out": "out"}
PRESET_RATE = load_settings({"env": "Taxi-v4", "algo": "qlearning"}).learning_rate


@pytest.fixture(autouse=True)
def use_fixed_factors(monkeypatch):
    factors = [("bins", 2), ("learning_rate", 1 / 2), ("learning_rate", 1 / 4)]
    monkeypatch.setattr(candidates, "FACTORS", [*factors, ("gamma", 2), ("gamma", 3)])


@pytest.fixture
def trial_values(monkeypatch):
    """The settings of each trial, whose return is highest at half of the preset's step size."""
    calls = []

    def score_settings(values):
        calls.append(values)
        score = -abs(values["learning_rate"] - PRESET_RATE / 2)
        return {"return_mean": score, "return_std": 0.0, "episodes": 4}

    monkeypatch.setattr(jobs, "score_settings", score_settings)
    return calls


def read_manifest():
    return json.loads(Path("out/study.json").read_bytes())


@pytest.mark.parametrize(
    ("values", "stored", "expected"),
    [
        ({"env": "Taxi-v4"}, {}, DEFAULT_TUNE_TRIALS),
        ({"env": "gridworld"}, {}, 0),
        ({"env": "Taxi-v4", "eval_episodes": 0}, {}, 0),
        ({"env": "Taxi-v4"}, {"runs": []}, 0),
        ({"env": "Taxi-v4"}, {"tune_trials": {"Taxi-v4": 7}}, 7),
    ],
)
def test_default_trial_count_depends_on_preset_and_stored_study(values, stored, expected):
    run = StudyRun(load_settings(values), "", "", {}, False)
    assert resolve_trial_counts(None, [run], stored) == {values["env"]: expected}


def test_all_seeds_get_selected_settings_and_tuning_runs_once(trial_values):
    tabdeep.compare(**STUDY)
    tabdeep.compare(**STUDY | {"seeds": 2})
    [tuning] = read_manifest()["tuning"]
    assert (tuning["chosen"], tuning["finished"]) == (1, True)
    assert [values["seed"] - FIRST_TUNING_SEED for values in trial_values] == [0, 0, 0, 1, 1, 2, 2]
    configs = [read_yaml(path) for path in Path("out").glob("runs/*/config.yaml")]
    assert [config["learning_rate"] for config in configs] == [PRESET_RATE / 2] * 2
    with pytest.raises(InputError, match="tune_trials was 3 and is now 0"):
        tabdeep.compare(**STUDY | {"seeds": 2, "tune_trials": 0})


def test_varied_setting_is_not_tuned(trial_values):
    tabdeep.compare(**STUDY | {"learning_rate": [0.3, 0.7]})
    assert sorted(values["learning_rate"] for values in trial_values) == [0.3] * 3 + [0.7] * 3
    assert len({values["gamma"] for values in trial_values}) == 3


@pytest.mark.parametrize(
    ("changes", "is_tuned"),
    [({"env": "mountaincar"}, True), ({"env": "mountaincar", "bins": 9}, False), ({}, False)],
)
def test_resolution_is_tuned_only_if_binned_and_unset(changes, is_tuned, trial_values):
    tabdeep.compare(**STUDY | changes)
    resolutions = {(values["bins"], values["bin_scale"]) for values in trial_values}
    assert len(resolutions) == 1 + is_tuned


def test_resumed_tuning_equals_uninterrupted(monkeypatch):
    tabdeep.compare(**STUDY)
    expected = read_manifest()["tuning"]
    shutil.rmtree("out")
    score_settings, calls = jobs.score_settings, []

    def score_or_interrupt(values):
        calls.append(values)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return score_settings(values)

    monkeypatch.setattr(jobs, "score_settings", score_or_interrupt)
    with pytest.raises(KeyboardInterrupt, match="--tune-trials 3"):
        tabdeep.compare(**STUDY)
    assert not read_manifest()["tuning"][0]["finished"] and not Path("out/runs").exists()
    tabdeep.compare(**STUDY)
    assert read_manifest()["tuning"] == expected
    assert calls.count(calls[0]) == 1


def test_method_whose_trials_all_fail_is_tuned_on_resume(trial_values, monkeypatch):
    def raise_error(values):
        raise tabdeep.RunError("Injected.")

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "score_settings", raise_error)
        tabdeep.compare(**STUDY)
    [path] = Path("out").glob("runs/*/summary.json")
    assert json.loads(path.read_bytes())["error"] == "Every tuning trial failed. Injected."
    tabdeep.compare(**STUDY)
    assert read_yaml(path.with_name("config.yaml"))["learning_rate"] == PRESET_RATE / 2
