"""The same command into a stored study or search."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import tabdeep
from tabdeep import InputError
from tabdeep.cli import main
from tabdeep.config import layers, read_yaml
from tabdeep.study import jobs
from tabdeep.study.local_pool import LocalPool
from tabdeep.study.tune import tune

SMALL_SETTINGS = {
    "frames": 256,
    "num_envs": 4,
    "batch_frames": 64,
    "eval_episodes": 2,
    "workers": 1,
    "compile": False,
}
USER_STUDY = SMALL_SETTINGS | {"env": "edited_env:Lake", "algo": "qlearning", "out": "out"}


pytestmark = pytest.mark.usefixtures("in_process_pool", "disable_report")


@pytest.fixture
def imported_path(monkeypatch, tmp_path):
    Path("edited_constants.py").write_text("SLIPPERY = False\n")
    Path("edited_env.py").write_text(
        "from gymnasium.envs.toy_text import FrozenLakeEnv\nimport edited_constants\n"
        "class Lake(FrozenLakeEnv):\n    pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield Path("edited_constants.py")
    for name in ("edited_env", "edited_constants"):
        sys.modules.pop(name, None)


def retune_presets(monkeypatch):
    original = layers.read_preset
    changes = {"gamma": 0.5, "reward_scale": 3.0, "curve_episodes": 7}
    monkeypatch.setattr(layers, "read_preset", lambda *names: original(*names) | changes)


def copy_stored_study():
    """Copy the format-1 study to `out`, and return the arguments that continue it."""
    shutil.copytree(ROOT / "tests/fixtures/format-1/study", "out")
    command = json.loads(Path("out/study.json").read_bytes())["command"]
    return [*shlex.split(command)[1:], "--out=out", "--workers=1"]


def read_files():
    return {path: path.read_bytes() for path in Path("out").rglob("[!.]*") if path.is_file()}


def test_stored_study_keeps_settings_after_new_release(monkeypatch, capsys):
    arguments = copy_stored_study()
    record = json.loads(Path("out/study.json").read_bytes())
    for entry in record["runs"]:
        del entry["settings"]["reward_scale"]  # as if a later release had added it
    Path("out/study.json").write_text(json.dumps(record))
    retune_presets(monkeypatch)
    assert main([*arguments, "--seeds=3"]) == 0
    assert "2 of 6 runs to train" in capsys.readouterr().out
    for algo in ("qlearning", "dqn"):
        stored, added = (
            read_yaml(f"out/runs/FrozenLake-v1-{algo}-seed-{seed}/config.yaml") for seed in (0, 2)
        )
        assert (stored | {"seed": 2}).items() <= added.items()
    assert main([*arguments, "--seeds=3"]) == 0
    assert "0 of 6 runs to train" in capsys.readouterr().out
    for change in ("--gamma=0.5", "--reward-scale=3", "--budget-scale=2"):
        assert main([*arguments, "--seeds=3", change]) == 2
    index = arguments.index("--width")
    assert main([*arguments[:index], *arguments[index + 2 :], "--seeds=3"]) == 2


def test_shipped_study_keeps_stored_seeds(capsys):
    tabdeep.compare("cliff", seeds=[777], out="out", **SMALL_SETTINGS)
    tabdeep.compare("cliff", out="out", **SMALL_SETTINGS)
    assert "0 of 3 runs to train" in capsys.readouterr().out


def test_models_may_be_added_to_study(capsys):
    study = SMALL_SETTINGS | {"env": "mountaincar", "algo": "sarsa", "seeds": 1, "out": "out"}
    tabdeep.compare(model="tiles", **study)
    tabdeep.compare(model=["table", "tiles", "mlp"], **study)
    assert "2 of 3 runs to train" in capsys.readouterr().out


def test_stored_search_keeps_settings_after_new_release(monkeypatch):
    search = SMALL_SETTINGS | {
        "env": "FrozenLake-v1",
        "algo": "qlearning",
        "seeds": 1,
        "out": "out",
    }
    tune(trials=1, **search)
    retune_presets(monkeypatch)
    assert read_yaml(tune(trials=2, **search))["reward_scale"] == 1
    with pytest.raises(InputError, match=r"reward_scale was 1\.0 and is now 3\.0"):
        tune(trials=2, reward_scale=3, **search)


@pytest.mark.parametrize("name", ["study.json", "config.yaml", "summary.json", "state.safetensors"])
def test_damaged_study_is_refused_unchanged(name, capsys):
    arguments, run_directory = copy_stored_study(), Path("out/runs/FrozenLake-v1-dqn-seed-1")
    path = (Path("out") if name == "study.json" else run_directory) / name
    path.write_bytes(path.read_bytes()[:300])
    if name == "state.safetensors":
        path.unlink()
        (run_directory / "summary.json").write_text('{"status": "interrupted"}')
    before = read_files()
    assert main(arguments) == 2
    assert str(path) in capsys.readouterr().err and read_files() == before


@pytest.mark.parametrize(
    ("command", "size"), [(tabdeep.compare, "seeds"), (tune, "trials")], ids=["compare", "tune"]
)
def test_edited_import_is_refused(command, size, imported_path):
    command(**{"seeds": 1, size: 1}, **USER_STUDY)
    before = read_files()
    imported_path.write_text("SLIPPERY = True\n")
    with pytest.raises(InputError, match=r"edited_constants\.py changed"):
        command(**{"seeds": 1, size: 2}, **USER_STUDY)
    assert read_files() == before


def test_edit_during_study_stops_it(imported_path, monkeypatch):
    def train_then_edit(pool, values, sample, run_directory):
        jobs.train(values, sample, str(run_directory))
        imported_path.write_text("SLIPPERY = True\n")

    monkeypatch.setattr(LocalPool, "train", train_then_edit)
    with pytest.raises(InputError, match=r"edited_constants\.py changed"):
        tabdeep.compare(seeds=3, tune_trials=0, **USER_STUDY)
    assert len(list(Path("out").glob("runs/*/summary.json"))) == 1


def test_episode_budget_gives_all_seeds_one_warmup(capsys):
    study = {"env": "CartPole-v1", "algo": "dqn", "episodes": 20, "width": 8, "eval_episodes": 0}
    study |= {"updates": 1, "compile": False}
    for _ in range(2):
        tabdeep.compare(seeds=2, workers=1, out="out", **study)
    assert "0 of 2 runs to train" in capsys.readouterr().out
    summaries = [json.loads(path.read_bytes()) for path in Path("out").glob("runs/*/summary.json")]
    [warmup] = {read_yaml(path)["warmup_frames"] for path in Path("out").glob("runs/*/config.yaml")}
    assert 0 < warmup < min(summary["frames"] for summary in summaries) / 5
    with pytest.raises(InputError, match=r"dqn on CartPole-v1: .*warmup_frames is 5,000"):
        tabdeep.compare(seeds=2, workers=1, out="refused", warmup_frames=5000, **study)
    assert not Path("refused").exists()
