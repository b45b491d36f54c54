"""Builders and comparisons shared by many tests."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from tabdeep.config import ALGORITHM_REGISTRY, TaskSettings, load_settings
from tabdeep.envs.registration import make_task
from tabdeep.envs.torchrl_env import to_tensordict
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.training.resolution import resolve_settings
from tabdeep.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
ALGORITHMS = list(ALGORITHM_REGISTRY)
CHILD_ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "OMP_NUM_THREADS": "1"}


def make_small_settings(algo, **overrides):
    """Settings for a run of a fraction of a second."""
    network = {"width": 16, "depth": 2, "minibatch_size": 32}
    by_algorithm = {
        "dqn": network
        | {"updates": 2, "warmup_frames": 64, "replay_size": 500, "target_every": 96},
        "ppo": network | {"epochs": 2},
    }
    common = {"frames": 1280, "num_envs": 4, "batch_frames": 64, "eval_episodes": 4, "threads": 1}
    if "episodes" in overrides:
        del common["frames"]
    return {"algo": algo} | common | by_algorithm.get(algo, {}) | overrides


def format_flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


def make_test_task(env, **settings):
    return make_task(TaskSettings(env=env, **settings))


def make_trainer(**overrides):
    settings = load_settings(overrides)
    task = make_task(settings)
    return Trainer(resolve_settings(settings, task), task)


def train_to_completion(**overrides):
    trainer = make_trainer(**overrides)
    for _ in trainer.run():
        pass
    return trainer


def make_batch(spaces, **columns):
    """Build a batch of one environment from a list for each field of `TransitionBuffer`."""
    arrays = TransitionBuffer.empty(1, len(columns["action"]), spaces)
    for name, column in columns.items():
        getattr(arrays, name).flat = np.ravel(column)
    arrays.done[:] = arrays.terminated | arrays.truncated
    return to_tensordict(arrays)


def are_tensors_equal(first, second):
    """Whether two state dicts, or two safetensors files, are bit-identical."""
    first, second = (
        load_file(item) if isinstance(item, Path) else item for item in (first, second)
    )
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def read_csv_rows(path):
    """Read the rows of a CSV file, without its timing columns."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{key: value for key, value in row.items() if "second" not in key} for row in rows]


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=CHILD_ENVIRONMENT | options.pop("env", {}),
        capture_output=True,
        text=True,
        timeout=180,
        **options,
    )
