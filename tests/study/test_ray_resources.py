"""Submitting jobs and checking their resources, against a mock of the ray module."""

import sys
from unittest.mock import MagicMock

import pytest

from tabdeep.cli import main
from tabdeep.errors import InputError
from tabdeep.study import jobs, ray_pool
from tabdeep.utils import user_code, user_modules


def make_node(alive=True, **resources):
    return {"Alive": alive, "Resources": resources}


@pytest.fixture
def ray(monkeypatch):
    module = MagicMock()
    module.is_initialized.return_value = False
    module.cluster_resources.return_value = {"CPU": 4.0}
    module.wait.side_effect = AssertionError("an infeasible job was submitted")
    monkeypatch.setitem(sys.modules, "ray", module)
    return module


@pytest.mark.parametrize(
    ("nodes", "flags", "expected"),
    [
        ([make_node(CPU=2.0), make_node(CPU=2.0)], "--threads 3", "CPU=3 (threads)"),
        ([make_node(CPU=2.0), make_node(False, CPU=8.0)], "--threads 3", "node has CPU=2"),
        ([make_node()], "", "node has CPU=0"),
        ([make_node(CPU=4.0)], "--device cuda", "requires 1 GPU"),
        (
            [make_node(CPU=3.0), make_node(CPU=1.0, GPU=1.0)],
            "--device cuda --threads 2",
            "with a GPU has CPU=1",
        ),
    ],
)
def test_infeasible_job_exits_2_naming_the_resource(nodes, flags, expected, ray, tmp_path, capsys):
    ray.nodes.return_value = nodes
    assert main(f"compare --algo dqn --ray auto --out study {flags}".split()) == 2
    assert expected in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "study").exists()
    ray.shutdown.assert_called_once()


def test_job_carries_registered_objects(ray, monkeypatch):
    name = user_code.register_object(lambda: 42)
    ray.nodes.return_value = [make_node(CPU=1.0)]
    ray.wait.side_effect = [(["job"], [])]
    with ray_pool.RayPool("auto", 1, 1) as pool:
        pool.call(lambda values: user_modules.find_user_object(name)(), {"device": "cpu"})
    monkeypatch.delitem(user_code.registered_objects, name)  # as in another process
    [function], remote = ray.remote.call_args.args, ray.remote().options().remote
    assert function(*remote.call_args.args) == 42


def test_job_waits_for_a_lost_node_to_rejoin(ray):
    ray.nodes.side_effect = [[make_node(alive, CPU=1.0)] for alive in (True, False, True)]
    ray.wait.side_effect = [([], ["job"]), ([], ["job"]), (["job"], [])]
    ray.get.return_value = "float32"
    with ray_pool.RayPool("auto", 1, 1) as pool:
        assert pool.call(jobs.check_settings, {"device": "cpu"}) == "float32"


def test_job_fails_after_timeout_when_its_only_node_is_lost(ray, monkeypatch):
    monkeypatch.setattr(ray_pool, "NODE_TIMEOUT_SECONDS", 0)
    ray.nodes.side_effect = [[make_node(alive, CPU=1.0, GPU=1.0)] for alive in (True, False)]
    ray.wait.side_effect = [([], ["job"])]
    with ray_pool.RayPool("auto", 1, 1) as pool, pytest.raises(InputError, match="1 GPU"):
        pool.call(jobs.check_settings, {"device": "cuda"})
    ray.cancel.assert_called_once()
