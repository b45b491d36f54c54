import shutil

import pytest
from report.factories import load_comparisons, make_run, make_seeds, make_study

from tabdeep.errors import InputError
from tabdeep.report.caveats import describe_caveats
from tabdeep.report.discovery import find_runs
from tabdeep.report.settings import make_distinct_names


def count_seeds_by_method(comparison):
    return {method.name: len(method.group.runs) for method in comparison.methods}


def test_different_learning_settings_are_separate_methods(tmp_path):
    make_seeds(tmp_path, "dqn", [1, 2], learning_rate=0.1, depth=2)
    make_seeds(tmp_path, "dqn", [3, 4, 5], learning_rate=0.2, depth=3)
    (comparison,) = load_comparisons(tmp_path)
    assert count_seeds_by_method(comparison) == {
        "dqn with learning_rate 0.1": 2,
        "dqn with learning_rate 0.2": 3,
    }


def test_preset_names_method_and_logging_settings_do_not_split_it(tmp_path):
    make_run(tmp_path / "a", seed=0, gamma=0.9, preset="tuned", log_every=10)
    make_run(tmp_path / "b", seed=1, gamma=0.9, preset="tuned", log_every=20)
    make_run(tmp_path / "c", seed=0, gamma=0.8, preset="classic")
    (comparison,) = load_comparisons(tmp_path)
    assert count_seeds_by_method(comparison) == {
        "dqn with preset tuned": 2,
        "dqn with preset classic": 1,
    }


def test_tasks_and_panels_are_separate_comparisons(tmp_path):
    entries = make_seeds(tmp_path, "dqn", [1], varied={"grid_size": 10})
    entries += make_seeds(tmp_path, "dqn", [1], varied={"grid_size": 20})
    entries += make_seeds(tmp_path, "dqn", [1], panel="as it was run", grid_size=10)
    make_study(tmp_path, entries)
    assert [comparison.title for comparison in load_comparisons(tmp_path)] == [
        "gridworld with grid_size 10",
        "gridworld with grid_size 20",
        "gridworld (as it was run)",
    ]


def test_duplicate_seed_counts_once_with_its_finished_run(tmp_path):
    make_run(tmp_path / "a", score=1, summary={"status": "interrupted"})
    make_run(tmp_path / "b", score=2)
    make_run(tmp_path / "c", score=2)
    (comparison,) = load_comparisons(tmp_path)
    assert list(comparison.methods[0].group.scores) == [2]
    assert "leaves out 2 runs (1 done, 1 interrupted)" in describe_caveats(comparison)[0]


def test_repeated_directory_is_read_once(tmp_path):
    make_study(tmp_path, make_seeds(tmp_path, "dqn", [1, 2]))
    assert len(find_runs([tmp_path, tmp_path / "run-000", tmp_path / "run-000" / ".."])) == 2


def test_missing_and_damaged_runs_group_with_their_method(tmp_path):
    entries = make_seeds(tmp_path, "dqn", range(5), grid_size=10, gamma=0.9)
    entries += make_seeds(tmp_path, "ppo", range(2), grid_size=10)
    make_study(tmp_path, entries)
    for name in ("run-000", "run-005", "run-006"):
        shutil.rmtree(tmp_path / name)
    (tmp_path / "run-001" / "summary.json").write_text('{"status": "do')
    (tmp_path / "run-002" / "config.yaml").write_text("{[")
    (comparison,) = load_comparisons(tmp_path)
    assert count_seeds_by_method(comparison) == {"dqn": 5, "ppo": 2}
    assert list(comparison.methods[0].group.scores) == [3, 4]
    assert "7 runs (2 done, 2 failed, 3 unfinished)" in describe_caveats(comparison)[0]


def test_main_group_is_largest_shared_budget(tmp_path):
    for algo, budgets in {"dqn": (100, 1000, 10_000), "ppo": (100, 1000)}.items():
        for frames in budgets:
            make_seeds(tmp_path, algo, [1], frames=frames)
    (comparison,) = load_comparisons(tmp_path)
    assert [method.group.budget for method in comparison.methods] == [1000, 1000]


def test_budget_sweep_with_scaled_settings_is_one_method(tmp_path):
    entries = make_seeds(tmp_path, "dqn", [1], varied={"frames": 100}, warmup=10)
    entries += make_seeds(tmp_path, "dqn", [1], varied={"frames": 1000}, warmup=100)
    make_study(tmp_path, entries)
    assert [list(method.groups_by_budget) for method in load_comparisons(tmp_path)[0].methods] == [
        [100, 1000]
    ]


@pytest.mark.parametrize(
    ("difference", "expected"),
    [
        ({"evaluation": {"sample": True}}, "Scores are not comparable"),
        ({"evaluation": {"max_steps": 120}}, "limit of 120 steps"),
        ({"evaluation": {"episodes": 7}}, "ppo had 7 episodes"),
        ({"summary": {"versions": {"torch": "2"}}}, "The software differs"),
        ({"summary": {"evaluation": None}}, "Evaluation was off in 1 run"),
        ({"device": "cuda"}, "Seconds are not comparable"),
        ({"frames": 42_000}, "42,000 for ppo"),
    ],
)
def test_caveats_name_the_unequal_condition(tmp_path, difference, expected):
    versions = {"versions": {"torch": "1"}}
    make_run(tmp_path / "a", "dqn", summary=versions)
    make_run(tmp_path / "b", "ppo", **({"summary": versions} | difference))
    (caveat,) = describe_caveats(load_comparisons(tmp_path)[0])
    assert expected in caveat


def test_find_runs_names_invalid_directory(tmp_path):
    with pytest.raises(InputError, match="nowhere is not a directory"):
        find_runs([tmp_path / "nowhere"])
    with pytest.raises(InputError, match="Found no runs in"):
        find_runs([tmp_path])
    (tmp_path / "study.json").write_text("[]")
    with pytest.raises(InputError, match=r"study\.json is damaged"):
        find_runs([tmp_path])


def test_varied_threads_are_separate_methods(tmp_path):
    entries = [make_seeds(tmp_path, "dqn", [1, 2], varied={"threads": count}) for count in (1, 2)]
    make_study(tmp_path, [*entries[0], *entries[1]])
    [comparison] = load_comparisons(tmp_path)
    names = [method.name for method in comparison.methods]
    assert names == ["dqn with threads 1", "dqn with threads 2"]


def test_int_keyed_env_kwargs_group_by_content(tmp_path):
    costs = {
        "dqn": {"__dict__": [[1, 5.0], [2, 3.0]]},
        "ppo": {"__dict__": [[2, 3.0], [1, 5.0]]},
        "sarsa": {"1": 5.0, "2": 3.0},
    }
    for algo, encoded in costs.items():
        make_seeds(tmp_path, algo, [1, 2], env="maze:Maze-v0", env_kwargs={"costs": encoded})
    names = [
        [method.name for method in comparison.methods] for comparison in load_comparisons(tmp_path)
    ]
    assert names == [["dqn", "ppo"], ["sarsa"]]


def test_runs_group_by_drawn_map(tmp_path):
    for algo, rows in {"dqn": ["SF", "HG"], "ppo": ["SF", "HG"], "sarsa": ["SH", "FG"]}.items():
        make_seeds(tmp_path, algo, [1, 2], env="FrozenLake-v1", env_kwargs={"desc": rows})
    names = [
        [method.name for method in comparison.methods] for comparison in load_comparisons(tmp_path)
    ]
    assert names == [["dqn", "ppo"], ["sarsa"]]


def test_equal_episode_budgets_have_no_frame_caveat(tmp_path):
    for algo, frames in (("qlearning", 1000), ("sarsa", 9000)):
        make_run(tmp_path / algo, algo, frames=None, episodes=50, summary={"frames": frames})
    assert describe_caveats(load_comparisons(tmp_path)[0]) == []


def test_multiline_setting_is_shortened_in_name():
    maps = [{"grid_map": f"S{'.' * 40}\n{row}G"} for row in ("#" * 40, "." * 40)]
    names = make_distinct_names(["gridworld"] * 3, [{"grid_map": "S.\n.G"}, *maps])
    prefix = "gridworld with grid_map S"
    assert names == [f"{prefix}./.G", f"{prefix}{'.' * 29}… #1", f"{prefix}{'.' * 29}… #2"]
