import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tabdeep
from tabdeep.cli import main
from tabdeep.config import TaskSettings
from tabdeep.envs import gridworld
from tabdeep.envs.registration import make_task
from tabdeep.evaluation import grid_solver, optimal_return


def solve_task(env, max_steps=None, **settings):
    task = make_task(TaskSettings(env=env, **settings))
    return optimal_return.compute_optimal_return(task, max_steps or task.max_steps)


@pytest.mark.parametrize(
    ("env", "value", "tolerance", "kind"),
    [
        ("cliffwalking", -13, 1e-9, "exact"),
        ("FrozenLake-v1", 0.7442, 5e-5, "exact"),
        ("FrozenLake8x8-v1", 0.9132, 5e-5, "exact"),
        ("Taxi-v4", 7.93, 5e-3, "exact"),
        ("mountaincar", -97.7, 0.05, "numerical"),
        ("gridworld", 425, 0, "upper bound"),
    ],
)
def test_optimum_matches_reference(env, value, tolerance, kind):
    assert solve_task(env) == (pytest.approx(value, abs=tolerance), kind)


def test_optimum_depends_on_step_limit():
    assert solve_task("cliffwalking", 5).value == -5
    assert solve_task("FrozenLake-v1", 5).value == 0  # the goal is six steps away
    assert solve_task("FrozenLake-v1", 10**7).value == pytest.approx(14 / 17)
    assert solve_task("gridworld", 10).value == 2 * 100 - 8  # two goals, four and six steps apart
    assert grid_solver.solve_on_grid(make_task(TaskSettings(env="mountaincar")), 50, 21) == -50


def test_gridworld_bound_follows_layout_and_rewards(monkeypatch):
    assert solve_task("gridworld", grid_size=20).value == 450 - (58 - 4)
    monkeypatch.setattr(gridworld, "STEP_REWARD", 1.0)
    assert solve_task("gridworld").value == 450 + (200 - 4)


def test_task_without_exact_model_has_no_optimum(capsys):
    assert solve_task("Taxi-v4", env_kwargs={"fickle_passenger": True}) is None
    assert main(["solve", "--env", "CartPole-v1"]) == 2
    assert "CartPole-v1 has no model" in capsys.readouterr().err


def test_numerical_optimum_is_cached(monkeypatch):
    first = solve_task("mountaincar")
    monkeypatch.delattr(grid_solver, "solve_on_grid")
    assert solve_task("mountaincar") == first


def test_edited_dynamics_are_solved_again_without_torch(tmp_path):
    before = solve_task("mountaincar").value
    package = shutil.copytree(Path(tabdeep.__file__).parent, tmp_path / "tabdeep")
    source_path = package / "envs" / "mountaincar.py"
    source_path.write_text(source_path.read_text().replace("FORCE = 0.001", "FORCE = 0.01"))
    script = (
        "import sys; from tabdeep.envs.mountaincar import MountainCar;"
        "from tabdeep.evaluation.optimal_return import compute_optimal_return;"
        "print(compute_optimal_return(MountainCar(), 200).value); assert 'torch' not in sys.modules"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) > before / 2


def test_solve_labels_upper_bound(capsys):
    assert main(["solve"]) == 0
    assert "425 (upper bound)" in capsys.readouterr().out


def test_evaluation_reports_optimality_gap(tmp_path, capsys):
    run = tabdeep.train(algo="qlearning", env="cliffwalking", frames=2_000, out=tmp_path)
    gap = -13 - run.evaluation["return_mean"]
    assert run.evaluation["optimum"] == {"value": -13, "kind": "exact", "gap": gap}
    assert "-13  (exact)" in capsys.readouterr().out
    assert tabdeep.evaluate(run, max_steps=5)["optimum"]["value"] == -5
