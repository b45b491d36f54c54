"""Environments given as Python objects or by the path of their file."""

import sys
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace

import gymnasium
import pytest
from helpers import make_small_settings, run_python

import tabdeep
from tabdeep import InputError
from tabdeep.utils import user_code
from tabdeep.utils.object_hashes import compute_object_hash
from tabdeep.utils.object_transfer import export_objects
from tabdeep.utils.source_hashes import check_sources_unchanged, compute_source_hashes

CELL = """
import functools
import gymnasium

BONUS = {"value": 0}
resets = []

class Bandit(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, reward=1):
        self.reward = reward

    @functools.cache
    def get_scale(self):
        return 1

    def reset(self, seed=None, options=None):
        resets.append(self)
        return 0, {}

    def step(self, action):
        return 0, self.reward * self.get_scale() + BONUS["value"], True, False, {}
"""


@pytest.fixture
def notebook(monkeypatch):
    """The namespace of a new `__main__` in which CELL has run, with an empty object registry."""
    monkeypatch.setitem(sys.modules, "__main__", module := ModuleType("__main__"))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    exec(CELL, vars(module))
    specs = dict(gymnasium.registry)
    user_code.registered_objects.clear()
    yield module
    user_code.registered_objects.clear()
    gymnasium.registry.clear()
    gymnasium.registry.update(specs)


def train_table(env, **overrides):
    overrides = {"frames": 64, "probe_steps": 10, "quiet": True} | overrides
    return tabdeep.train(**make_small_settings("qlearning", env=env, **overrides))


def get_return(env):
    return train_table(env).evaluation["return_mean"]


def test_class_factory_and_instance_are_each_trained(notebook):
    instance = notebook.Bandit(4)
    envs = [notebook.Bandit, lambda: notebook.Bandit(2), partial(notebook.Bandit, 3), instance]
    assert list(map(get_return, [*envs, notebook.Bandit(5)])) == [1, 2, 3, 4, 5]
    assert instance not in notebook.resets


def test_instances_that_differ_in_a_library_object_get_different_names(notebook):
    envs = [notebook.Bandit(SimpleNamespace(price=price)) for price in (1, 2, 1)]
    first, second, third = map(user_code.register_object, envs)
    assert first == third != second


def test_instance_is_evaluated_as_it_was_passed(notebook):
    run = train_table(instance := notebook.Bandit(4))
    instance.reward = 9
    assert tabdeep.evaluate(run, quiet=True)["return_mean"] == 4
    assert tabdeep.evaluate(run, env=instance, quiet=True)["return_mean"] == 9


def test_redefined_class_is_used_and_resume_refuses_it(notebook):
    run = train_table(notebook.Bandit)
    # The run has appended to `resets`, which is not an edit.
    tabdeep.train(resume=run.path, env=notebook.Bandit, frames=128, quiet=True)
    exec(CELL.replace("return 1", "return 7"), vars(notebook))
    assert get_return("__main__:Bandit") == get_return(notebook.Bandit) == 7
    with pytest.raises(InputError, match="__main__:Bandit changed"):
        tabdeep.train(resume=run.path, env=notebook.Bandit, frames=256)


@pytest.mark.parametrize(
    ("old", "new", "is_equal"),
    [("\nclass", "\n# A comment.\nclass", True), ('": 0', '": 1', False), ("=1", "=2", False)],
)
def test_object_hash_follows_code_and_globals(notebook, old, new, is_equal):
    before = compute_object_hash(notebook.Bandit)
    exec(CELL.replace(old, new), vars(notebook))
    assert (compute_object_hash(notebook.Bandit) == before) == is_equal


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_run_records_the_class_of_a_reregistered_id(notebook):
    builtin_spec = gymnasium.registry["FrozenLake-v1"]
    gymnasium.register("FrozenLake-v1", notebook.Bandit)
    run = train_table("FrozenLake-v1")
    gymnasium.registry["FrozenLake-v1"] = builtin_spec
    user_code.registered_objects.clear()
    for call in (partial(tabdeep.evaluate, run), partial(tabdeep.train, resume=run.path)):
        with pytest.raises(InputError, match="stood for a class of yours"):
            call()


def test_file_path_is_reloaded_after_an_edit_and_hashed_with_its_imports(notebook):
    Path("my project").mkdir()
    Path("my project/bandit_base.py").write_text(CELL)
    env, source = (
        "my project/random.py:make",
        "import bandit_base\nmake = lambda: bandit_base.Bandit",
    )
    for reward in (2, 3):
        Path("my project/random.py").write_text(f"{source}({reward})")
        assert get_return(env) == reward
    hashes = compute_source_hashes(env)
    Path("my project/bandit_base.py").write_text(CELL + "\nedited = True")
    del sys.modules["bandit_base"]
    with pytest.raises(InputError, match=r"bandit_base\.py changed"):
        check_sources_unchanged(hashes, "the run", "")


def test_stored_wrapper_is_not_imported_unless_named(notebook):
    wrapper = "gymnasium.wrappers:FlattenObservation"
    run = train_table(notebook.Bandit, wrappers=wrapper)
    user_code.trusted_names.remove(wrapper)
    with pytest.raises(InputError, match=f"add --wrappers {wrapper}"):
        tabdeep.evaluate(run)
    assert tabdeep.evaluate(run, wrappers=wrapper, quiet=True) == run.evaluation


def test_exported_objects_work_in_another_process(notebook):
    gymnasium.register("Bandit-v0", notebook.Bandit, kwargs={"reward": 6})
    user_code.name_user_objects({"env": ["Bandit-v0", notebook.Bandit(5)]})
    name = user_code.register_object(notebook.Bandit(5))
    script = f"""
import sys, gymnasium
from tabdeep.utils import object_transfer, user_modules
object_transfer.import_objects(bytes.fromhex(sys.stdin.read()))
envs = gymnasium.make("Bandit-v0").unwrapped, user_modules.find_user_object({name!r})
print(*(env.step(0)[1] for env in envs))
"""
    result = run_python("-c", script, input=export_objects().hex())
    assert result.stdout.split() == ["6", "5"], result.stderr
