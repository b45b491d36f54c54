"""A user's environment is the one that runs: its class, its arguments and its layout."""

import importlib
import json
import random
import sys
import textwrap
from collections import OrderedDict, defaultdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import ROOT, format_flags, make_small_settings, make_test_task, run_python

import tabdeep
from tabdeep import InputError
from tabdeep.cli import main
from tabdeep.config import TaskSettings, load_settings, read_yaml
from tabdeep.config.task_overrides import apply_task_overrides
from tabdeep.envs.registration import make_task

PREAMBLE = """
import random, sys
from collections import OrderedDict
import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

class OneStep(gymnasium.Env):
    observation_space, action_space, reward = spaces.Discrete(1), spaces.Discrete(2), 10.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.reward), True, False, {}
"""
WEIGHTED_SUM = """
class Sum(OneStep):
    def __init__(self, costs=None, goal=None, bonus=0):
        self.reward = bonus + costs.pop(1, 0) + 100 * (goal == (2, 2))
gymnasium.register("Total-v0", Sum)
"""
SUM_KWARGS = {"costs": {1: 5.0}, "goal": (2, 2)}
CUE = """
class Cue(OneStep):
    def __init__(self, keys=("cue", "noise"), high=1, start=0):
        part = spaces.Box(0, high, (1,), np.int64)
        self.observation_space = spaces.Dict(OrderedDict((key, part) for key in keys))
        self.action_space = spaces.Discrete(2, start=start)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.values = {key: self.np_random.integers(2, size=1) for key in ("cue", "noise")}
        return self.values, {}

    def step(self, action):
        return self.values, float(action == self.values["cue"][0]), True, False, {}

class Swapped(Cue):
    def __init__(self):
        super().__init__(("noise", "cue"))
"""


@pytest.fixture
def write_module(monkeypatch, tmp_path):
    """Writes importable modules, and removes them and their registrations afterwards."""
    specs, names = dict(gymnasium.registry), []
    monkeypatch.syspath_prepend(tmp_path)

    def write(source, name="student"):
        Path(f"{name}.py").write_text(PREAMBLE + textwrap.dedent(source))
        importlib.invalidate_caches()
        names.append(name)

    yield write
    for name in names:
        sys.modules.pop(name, None)
    gymnasium.registry.clear()
    gymnasium.registry.update(specs)


def train_table(env, **settings):
    settings = {"frames": 128, "probe_steps": 50, "quiet": True} | settings
    return tabdeep.train(**make_small_settings("qlearning", env=env, **settings))


def train_and_get_return(env, **settings):
    return train_table(env, **settings).evaluation["return_mean"]


def evaluate_return(run, **options):
    return tabdeep.evaluate(run, quiet=True, **options)["return_mean"]


@pytest.mark.parametrize("name", ["CliffWalking", "Blackjack"])
def test_class_named_like_gymnasium_id_is_trained(write_module, name):
    write_module(f"class {name}(OneStep): pass")
    assert train_and_get_return(f"student:{name}") == 10


@pytest.mark.filterwarnings("ignore:.*Overriding")
@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CliffWalking-v1", "CartPole-v1"])
def test_reregistered_id_gets_nothing_of_the_builtin(write_module, env_id):
    write_module(f"gymnasium.register({env_id!r}, OneStep)")
    importlib.import_module("student")
    for env in (env_id, f"student:{env_id}"):
        evaluation = train_table(env).evaluation
        assert (evaluation["return_mean"], evaluation["success_rate"], evaluation["optimum"]) == (
            10,
            None,
            None,
        )
    assert make_test_task("cliffwalking").spaces.dimensions[0].values == 48


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_module_prefix_does_not_change_plain_id(write_module):
    write_module("gymnasium.register('FrozenLake-v1', OneStep)")
    assert train_and_get_return("student:FrozenLake-v1") == 10
    assert train_table("FrozenLake-v1").evaluation["optimum"]["kind"] == "exact"


@pytest.mark.filterwarnings("ignore:.*Overriding")
@pytest.mark.parametrize("is_preimported", [False, True])
def test_modules_registering_one_id_keep_their_classes(write_module, is_preimported):
    for name, reward in (("first", 1), ("second", 2)):
        write_module(f"OneStep.reward = {reward}\ngymnasium.register('Maze-v0', OneStep)", name)
        if is_preimported:
            importlib.import_module(name)
    returns = [train_and_get_return(f"{name}:Maze-v0") for name in ("first", "second", "first")]
    assert returns == [1, 2, 1]


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_factory_makes_the_id_of_its_own_module(write_module):
    write_module("""
        gymnasium.register("FrozenLake-v1", OneStep)
        gymnasium.register("Outer-v0", lambda: gymnasium.make("FrozenLake-v1"))
    """)
    assert train_and_get_return("student:Outer-v0") == 10


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_reloaded_module_supplies_its_new_class(write_module):
    write_module("gymnasium.register('Maze-v0', OneStep)")
    assert train_and_get_return("student:Maze-v0") == 10
    write_module("OneStep.reward = 3\ngymnasium.register('Maze-v0', OneStep)")
    importlib.reload(sys.modules["student"])
    assert train_and_get_return("student:Maze-v0") == 3


def test_class_name_uses_its_registered_step_limit(write_module):
    write_module(
        "class Taxi(OneStep): pass\ngymnasium.register('Taxi-v0', Taxi, max_episode_steps=7)"
    )
    assert make_test_task("student:Taxi").max_steps == 7


def test_env_kwargs_are_intact_in_train_evaluate_resume_and_config(write_module):
    write_module(WEIGHTED_SUM)
    env = "student:Total-v0"
    run = train_table(env, env_kwargs=SUM_KWARGS)
    resumed = tabdeep.train(resume=run.path, env=env, frames=256, quiet=True)
    repeated = tabdeep.train(config=run.path / "config.yaml", env=env, quiet=True)
    assert [result.evaluation["return_mean"] for result in (run, resumed, repeated)] == [105] * 3
    assert evaluate_return(run, env=env) == 105
    assert SUM_KWARGS["costs"] == {1: 5.0}


def test_env_kwargs_keep_their_types(write_module):
    write_module("""
        received = []
        class Spy(OneStep):
            def __init__(self, **kwargs):
                received.append(repr(kwargs))
    """)
    kwargs = {
        "walls": [{(0, 1)}, frozenset({3}), {(1, 2): [None, True, "1"]}, OrderedDict(b=1, a=2)],
        "limits": (float("inf"), -float("inf"), float("nan"), 2**70, 1j, range(1, 9, 2)),
        "arrays": [np.eye(2, dtype=np.float32), np.array(["SF"], "c"), np.zeros((0, 3), np.int8)],
        "scalars": [np.float64(0.1), np.float32(0.1), np.int64(3), np.bool_(True), Path("a/b")],
    }
    run = train_table("student:Spy", env_kwargs=kwargs)
    tabdeep.train(resume=run.path, env="student:Spy", env_kwargs=kwargs, frames=256, quiet=True)
    evaluate_return(run, env="student:Spy")
    assert set(sys.modules["student"].received) == {repr(kwargs)}


@pytest.mark.parametrize(
    "value", [len, [defaultdict(int)], np.array([None]), {"__array__": ["O", [1], [1]]}]
)
def test_unstorable_argument_is_refused_by_name(value):
    with pytest.raises(InputError, match="argument costs cannot be stored"):
        train_table("CartPole-v1", env_kwargs={"costs": value})


def test_env_kwargs_too_large_to_resume_are_refused():
    with pytest.raises(InputError, match=r"env_kwargs: should be at most [\d,]+ bytes"):
        train_table("CartPole-v1", env_kwargs={"table": np.zeros(100_000)})


@pytest.mark.parametrize("env", ["student:Total-v0", "student:Total", "student:Sum"])
def test_evaluate_merges_env_kwargs_under_any_name(write_module, env):
    write_module(WEIGHTED_SUM)
    run = train_table("student:Total-v0", env_kwargs=SUM_KWARGS)
    assert evaluate_return(run, env=env, env_kwargs={"bonus": 1000}) == 1105


def test_evaluate_keeps_frozen_lake_arguments():
    kwargs = {"is_slippery": False, "desc": ["SG", "HH"]}
    run = train_table("FrozenLake-v1", env_kwargs=kwargs, frames=1280)
    assert evaluate_return(run, env="FrozenLake") == 1
    assert evaluate_return(run, env_kwargs={"desc": ["SG", "FH"]}, episodes=50) == 1
    with pytest.raises(InputError, match=r"0 to 3, and the task has .* 0 to 15"):
        evaluate_return(run, env_kwargs={"map_name": "4x4"})


def test_evaluate_matches_dict_keys_by_name(write_module):
    write_module(CUE)
    run = train_table("student:Cue", frames=1280)
    assert evaluate_return(run, env="student:Swapped", episodes=50) == 1


@pytest.mark.parametrize("algo", ["qlearning", "ppo"])
def test_evaluate_refuses_incompatible_spaces(write_module, algo):
    write_module(CUE)
    settings = make_small_settings(algo, env="student:Cue", frames=128, probe_steps=50)
    run = tabdeep.train(quiet=True, **settings)
    for kwargs, message in (
        ({"high": 9}, "bounds 0 to 1, and the task has .* bounds 0 to 9"),
        ({"keys": ["cue", "other"]}, "'noise'.*'other'"),
        ({"start": 1}, "actions 0 to 1, and the task has actions 1 to 2"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate_return(run, env="student:Cue", env_kwargs=kwargs)


def test_evaluate_accepts_gymnasium_form_of_compiled_task():
    checkpoint = ROOT / "checkpoints/mountaincar-qlearning.safetensors"
    assert evaluate_return(checkpoint, env="MountainCar-v0", episodes=5) > -150
    run = train_table("gridworld", grid_size=6, goals=[(0, 1)], obstacles=0, frames=5120)
    assert evaluate_return(run, env="tabdeep/GridWorld-v0") == 150


def test_gymnasium_form_of_gridworld_keeps_the_map_and_random_goals():
    for layout in ({"grid_map": "S#\n.G\n"}, {"grid_size": 6, "random_goals": True}):
        stored = TaskSettings(**layout)
        task = make_task(apply_task_overrides(stored, "tabdeep/GridWorld-v0", {}))
        actual = task.make_gymnasium_env().unwrapped.task
        assert actual.spaces == make_task(stored).spaces


def test_wrappers_are_refused_if_a_subclass_replaces_the_builtin_dynamics(write_module):
    subclass = "from tabdeep.envs.mountaincar import MountainCar\nclass Car(MountainCar): pass\n"
    write_module(subclass, "unchanged")
    write_module(
        f"from tabdeep.jit import compiled\n{subclass}@compiled\n"
        "def step(state, action, layout, rng_state): return 1.0, True, 0",
        "changed",
    )
    wrappers = ["gymnasium.wrappers:FlattenObservation"]
    assert make_test_task("unchanged:Car", wrappers=wrappers).max_steps == 200
    with pytest.raises(InputError, match="changed:Car has no such form"):
        make_test_task("changed:Car", wrappers=wrappers)


def test_random_frozen_lake_map_is_drawn_from_seed_and_stored():
    kwargs = {"map_name": None, "is_slippery": False}
    run = train_table("FrozenLake-v1", env_kwargs=kwargs, seed=3)
    tabdeep.train(resume=run.path, env_kwargs=kwargs, frames=256, quiet=True)
    assert read_yaml(run.path / "config.yaml")["env_kwargs"]["desc"] == generate_random_map(seed=3)


def test_study_shares_random_map_and_passes_env_kwargs_to_workers():
    kwargs = {"map_name": None, "reward_schedule": (1, 0, 0)}
    settings = make_small_settings("qlearning", env="FrozenLake-v1", env_kwargs=kwargs, frames=128)
    settings |= {"algo": ["qlearning", "sarsa"], "probe_steps": 50, "figures": False}
    report = tabdeep.compare(out="study", seeds=2, workers=1, quiet=True, **settings)
    stored = [read_yaml(path)["env_kwargs"] for path in Path("study").glob("runs/*/config.yaml")]
    schedule = {"__tuple__": [1, 0, 0]}
    expected = {"map_name": None, "reward_schedule": schedule, "desc": generate_random_map(seed=0)}
    assert stored == [expected] * 4 and not report.failed


@pytest.mark.parametrize(
    "draw",
    [
        "random.randrange(10**6)",
        "np.random.randint(10**6)",
        "np.random.default_rng().integers(10**6)",
        "self.np_random.integers(10**6)",
        "__import__('torch').randint(10**6, ())",
    ],
)
def test_constructor_draws_one_layout_for_each_run_seed(write_module, draw):
    write_module(f"class Maze(OneStep):\n    def __init__(self): self.reward = {draw}")
    caller_state = random.getstate()
    make_test_task("student:Maze")
    assert random.getstate() == caller_state
    run = train_table("student:Maze", seed=1)
    expected = run.evaluation["return_mean"]
    assert run.evaluation["return_std"] == 0
    assert evaluate_return(run, env="student:Maze", seed=9) == expected
    assert train_and_get_return("student:Maze", seed=2) != expected


def test_unseeded_generators_stay_independent_after_construction(write_module):
    write_module("""
        class Noise(OneStep):
            def __init__(self): self.generator = np.random.default_rng()
            reward = property(lambda self: self.generator.random())
    """)
    assert train_table("student:Noise").evaluation["return_std"] > 0


def test_module_level_layout_repeats_across_imports(write_module):
    write_module("OneStep.reward = random.randrange(10**6)")
    run = train_table("student:OneStep")
    del sys.modules["student"]
    assert evaluate_return(run, env="student:OneStep") == run.evaluation["return_mean"]


@pytest.mark.parametrize(
    ("wrapper", "flag"),
    [
        ("NormalizeObservation", "--scale-inputs running"),
        ("NormalizeReward", "--normalize-rewards"),
    ],
)
def test_normalization_wrapper_is_refused(write_module, wrapper, flag, capsys):
    write_module(f"""
        class Subclass(wrappers.{wrapper}): pass
        def make_env():
            return wrappers.RecordEpisodeStatistics(Subclass(gymnasium.make("CartPole-v1")))
        gymnasium.register("Scaled-v0", make_env)
    """)
    assert main(["train", *format_flags(make_small_settings("ppo", env="student:Scaled-v0"))]) == 2
    assert flag in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 200),
        ({"grid_size": 20}, 400),
        ({"max_steps": 300}, 300),
        ({"max_episode_steps": 500}, 500),
        ({"max_episode_steps": 50, "grid_size": 20}, 50),
    ],
)
def test_gridworld_truncates_at_requested_limit(options, expected):
    original = gymnasium.make("tabdeep/GridWorld-v0", **options)
    for env in (original, gymnasium.make(original.spec)):
        env.reset(seed=0)
        assert next(step for step in range(1, 1000) if env.step(0)[3]) == expected


@pytest.mark.parametrize("method", ["import", "__init__", "reset", "step", "close"])
def test_sys_exit_in_environment_fails_the_run(write_module, method):
    exit_call = f"OneStep.{method} = lambda *args, **kwargs: sys.exit(0)"
    write_module("sys.exit(0)" if method == "import" else exit_call)
    assert (
        main(
            [
                "train",
                "--out=run",
                *format_flags(make_small_settings("qlearning", env="student:OneStep")),
            ]
        )
        == 1
    )
    if method == "step":  # the others are first called before the run directory exists
        assert json.loads(Path("run/summary.json").read_text())["status"] == "failed"


def test_yaml_is_utf8_in_any_locale():
    script = "import pathlib, tabdeep.config as c; c.write_yaml(pathlib.Path('a'), {'a': '\\xfc'})"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run_python("-c", script, env=locale, check=True)
    assert read_yaml("a") == {"a": "ü"}


def test_invalid_wandb_project_is_refused(capsys):
    assert main(["train", "--wandb-project", "team/course"]) == 2
    assert "WANDB_ENTITY" in capsys.readouterr().err


def test_wandb_project_variable_is_the_default(monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "course")
    assert load_settings({}).wandb_project == "course"
    assert load_settings({"wandb_project": "thesis"}).wandb_project == "thesis"
    monkeypatch.setenv("WANDB_PROJECT", "team/course")
    assert load_settings({}).wandb_project == "tabdeep"
    with pytest.raises(InputError, match="team/course"):
        load_settings({"wandb": "offline"})
