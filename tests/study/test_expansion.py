import math
import shlex
import subprocess
import sys

import pytest

from tabdeep.cli import main
from tabdeep.cli.flags import Parser
from tabdeep.config import Settings, load_settings
from tabdeep.errors import InputError
from tabdeep.study.commands import format_equivalent_command
from tabdeep.study.expansion import expand_study
from tabdeep.study.spec import FIRST_TUNING_SEED, list_shipped_studies, load_study_spec
from tabdeep.utils.user_code import register_object


def expand(study=None, **flags):
    return expand_study(*load_study_spec(study, flags))[0]


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "table-or-network": 2 * 3 * 10,
        "original": 2 + 2 * 2 * 3,
        "cliff": 3 * 30,
        "budgets": 2 * 3 * 5 * 5,
        "grid-sizes": 3 * 3 * 3,
        "bins": (5 + 2) * 5,
        "representation": 2 * 2 * 3 * 3 * 5,
        "generalisation": (4 + 4 + 3 + 4) * 3,
        "blackjack": 2 * 5,
        "windy-gridworld": 2 * 50,
        "maximization-bias": 2 * 100,
        "dyna-maze": 3 * 30,
        "tile-coding": 3 * 20,
    }.items(),
)
def test_shipped_study_expands_to_expected_run_count(name, count):
    assert len(list_shipped_studies()) == 13
    assert len(expand(name)) == count


def test_setting_applies_only_to_methods_that_have_it():
    runs = expand(env=["gridworld", "mountaincar"], width=[8, 16], grid_size=20, seeds=1)
    assert [run.varied for run in runs] == [{}, *[{"width": 8}, {"width": 16}] * 2] * 2
    assert [run.settings.grid_size for run in runs] == [20] * 5 + [None] * 5


def test_models_cross_algorithms_with_their_own_settings():
    runs = expand(algo=["SARSA", "ppo"], model=["table", "MLP"], width=8, initial_value=2, seeds=1)
    labels = ["sarsa + table", "sarsa + mlp", "ppo + table", "ppo + mlp"]
    assert [run.label for run in runs] == labels
    assert [run.values.get("width") for run in runs] == [None, 8, None, 8]
    assert [run.values.get("initial_value") for run in runs] == [2, None, 2, None]


def test_unsupported_pair_is_skipped():
    class FixedModelAlgorithm:
        Settings = Settings
        learn = None

    algo = register_object(FixedModelAlgorithm)
    flags = {"algo": [algo, "dqn"], "model": "mlp", "seeds": 1}
    [run], [skipped] = expand_study(*load_study_spec(None, flags))
    assert (run.label, skipped.label) == ("dqn + mlp", f"{algo} + mlp")
    assert "builds its own model" in skipped.reason
    with pytest.raises(InputError, match="builds its own model"):
        expand(algo=algo, model="mlp")


def test_list_typed_setting_is_not_varied():
    [run] = expand(algo="dqn", seeds=[7], goals=[[1, 1], [2, 2]], eval_at=[10, 20])
    assert (run.settings.goals, run.settings.eval_at) == ([(1, 1), (2, 2)], [10, 20])
    assert (run.settings.seed, run.varied) == (7, {})


def test_methods_share_evaluation_and_keep_preset_budgets():
    runs = expand(env="FrozenLake-v1", seeds=1)
    presets = [load_settings({"env": "FrozenLake-v1", "algo": run.label}) for run in runs]
    assert [run.settings.frames for run in runs] == [preset.frames for preset in presets]
    assert {run.settings.eval_episodes for run in runs} == {
        max(preset.eval_episodes for preset in presets)
    }
    assert len({(*run.settings.eval_at, run.settings.curve_episodes) for run in runs}) == 1


def test_budget_sweep_scales_schedules():
    table, _, dqn, longer = expand(
        algo=["qlearning", "dqn"], preset="classic", frames=["1e4", "1e6"], seeds=1
    )
    assert (table.varied, table.settings.epsilon_decay) == ({"frames": 10_000}, None)
    assert table.settings.epsilon_fraction == pytest.approx(math.log(0.05, 0.998) / 3_000)
    assert (dqn.settings.warmup_frames, longer.settings.warmup_frames) == (1_000, 2_000)


def test_precedence_is_flags_methods_panels_file(tmp_path):
    (tmp_path / "study.yaml").write_text(
        """
        gamma: 0.1
        width: 1
        depth: 1
        seeds: 9
        methods: {slim: {algo: dqn, width: 3, depth: 3}}
        panels: {big: {gamma: 0.2, width: 2, frames: 100, budget_scale: 4}}
        """
    )
    [run] = expand(tmp_path / "study.yaml", depth=4, seeds=1)
    assert (run.label, run.panel) == ("slim", "big")
    assert [run.values[key] for key in ("gamma", "width", "depth", "frames")] == [0.2, 3, 4, 400]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--learning-rat 0.1", "Did you mean learning_rate"),
        ("--seed 3", "seeds"),
        ("--algo dqn ppo --bins 5", "has a setting bins"),
        ("dyna-maze --grid-map maze.txt", "setting grid_map. It needs --env gridworld"),
        ("--algo qlearning dqnn", "Did you mean dqn"),
        ("--model table tils", "Did you mean tiles"),
        ("--methods '{dqn: {obstacles: 5}}' --env mountaincar", "not a setting of mountaincar"),
        ("--gamma 0.9 1.5", "gamma"),
        ("--gamma []", "empty list"),
        ("--methods '{dqn: {bins: 5}, qlearning: {}}'", "dqn has the model mlp"),
        ("--seeds 0", "seeds"),
        (f"--seeds 1 {FIRST_TUNING_SEED}", "seeds"),
        ("--seeds 10000", "number of runs"),
        ("--workers 0", "workers"),
        ("--tune-trials 31", "tune_trials"),
        ("--tune-trials 3 --eval-episodes 0", "eval_episodes is 0"),
        ("--margin 0", "margin"),
        ("--transfer '{long: {max_step: 9}}'", "transfer: long: There is no setting max_step"),
        ("--ray local", "never starts one"),
        ("clif", "cliff"),
    ],
)
def test_invalid_input_exits_2_without_output(flags, expected, tmp_path, capsys):
    assert main(["compare", *shlex.split(flags), "--out", str(tmp_path / "out")]) == 2
    assert expected in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_formatted_command_expands_to_same_runs():
    flags = {"algo": ("dqn",), "seeds": [3], "frames": [1e3, 2e3], "goals": [[1, 1], [2, 3]]}
    flags |= {"double": False, "final_epsilon": None, "name": "a 'b'"}
    _, parsed = Parser("compare", "").parse(shlex.split(format_equivalent_command(flags=flags))[1:])
    assert expand(**parsed) == expand(**flags)


def test_help_and_invalid_flags_do_not_import_torch():
    script = """if True:
        import sys
        from tabdeep.cli import main
        for command in ("compare", "report", "solve", "tune"):
            assert (main([command, "--help"]), main([command, "--nonsense"])) == (0, 2)
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_seed_keyword_raises_input_error():
    with pytest.raises(InputError, match="takes seeds"):
        expand(seed=1)
