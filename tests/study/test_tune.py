import json
import sys

import pytest

from tabdeep.cli import main
from tabdeep.config import load_settings
from tabdeep.errors import InputError
from tabdeep.study import jobs, tune
from tabdeep.study.local_pool import LocalPool
from tabdeep.study.search_space import get_default_space, list_boundary_values
from tabdeep.study.spec import FIRST_TUNING_SEED

SEARCH = {"algo": "qlearning", "env": "FrozenLake-v1", "frames": 2_048, "seeds": 2, "workers": 1}


def read_trials(directory):
    return json.loads((directory / "trials.json").read_bytes())["trials"]


def test_best_yaml_reproduces_best_trial(tmp_path, in_process_pool):
    result_path = tune.tune(trials=4, gamma=0.5, out=tmp_path, **SEARCH)
    best_trial = max(read_trials(tmp_path), key=lambda trial: trial["score"])
    settings = load_settings({"seed": FIRST_TUNING_SEED + 1, "threads": 1}, result_path)
    assert (settings.gamma, settings.frames, len(read_trials(tmp_path))) == (0.5, 2_048, 4)
    assert (
        jobs.score_settings(settings.model_dump(mode="json"))["return_mean"]
        == best_trial["returns"][1]
    )


@pytest.mark.parametrize("model", ["table", "tiles", "mlp"])
@pytest.mark.parametrize("algo", ["sarsa", "monte-carlo", "dqn", "reinforce"])
def test_default_space_is_valid_for_pair(algo, model):
    pair = {"algo": algo, "model": model, "env": "mountaincar"}
    space = get_default_space(load_settings(pair))
    assert ("width" in space) == (model == "mlp") != bool({"bins", "bin_scale"} & space.keys())
    for values in list_boundary_values(space):
        load_settings(pair | values)


@pytest.fixture
def mock_objective(monkeypatch, in_process_pool):
    """Replace training by a function: the best learning rate is 0.5, and one over 0.9 fails."""

    def call(pool, job, values, *_):
        if job is jobs.score_settings and values["learning_rate"] > 0.9:
            raise InputError("diverged")
        return {"return_mean": -abs(values["learning_rate"] - 0.5)}

    monkeypatch.setattr(LocalPool, "call", call)


def test_resumed_search_equals_uninterrupted(tmp_path, mock_objective):
    (tmp_path / "space.yaml").write_text(
        "learning-rate: {low: 0.01, high: 1}\nhold: {low: 1, high: 9}"
    )
    search = SEARCH | {"space": tmp_path / "space.yaml"}
    result_path = tune.tune(trials=40, out=tmp_path / "uninterrupted", **search)
    for count in (12, 40):
        tune.tune(trials=count, out=tmp_path / "resumed", **search)
    assert read_trials(tmp_path / "resumed") == read_trials(tmp_path / "uninterrupted")
    assert load_settings({}, result_path).learning_rate == pytest.approx(0.5, abs=0.03)
    assert "diverged" in [trial.get("error") for trial in read_trials(tmp_path / "uninterrupted")]
    with pytest.raises(InputError, match="seeds was 2 and is now 3"):
        tune.tune(out=tmp_path / "resumed", **search | {"seeds": 3})


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ("gama: [0.9]", "Did you mean gamma"),
        ("gamma: {low: 0.5, high: 2}", "gamma"),
        ("gamma: {low: 0, high: 1, log: true}", "log scale"),
        ("gamma: 0.9", "needs a list"),
        ("frames: [10, 20]", "same for every trial"),
        ("", "nothing to search"),
    ],
)
def test_invalid_space_exits_2_without_output(space, expected, tmp_path, capsys):
    (tmp_path / "space.yaml").write_text(space)
    assert main(["tune", f"--space={tmp_path / 'space.yaml'}", f"--out={tmp_path / 'out'}"]) == 2
    assert expected in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_missing_tune_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert main(["tune"]) == 2
    assert ".[tune]" in capsys.readouterr().err
