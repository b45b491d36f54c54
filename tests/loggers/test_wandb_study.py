import json
from pathlib import Path

import wandb
from helpers import format_flags

from tabdeep.cli import main

STUDY = {"env": "FrozenLake-v1", "frames": 256, "batch_frames": 64, "eval_episodes": 10, "seeds": 1}
STUDY |= {"tune_trials": 0, "figures": False, "wandb": "offline", "out": "out"}


def test_study_group_has_results_table_and_sampled_method(in_process_pool, capsys):
    methods = "{qlearning: {}, exploring: {algo: qlearning, sample: true}}"
    assert main(["compare", *format_flags(STUDY | {"methods": methods})]) == 0
    wandb.teardown()  # flushes the runs' files
    assert "not comparable" in capsys.readouterr().out

    group = json.loads(Path("out/study.json").read_bytes())["group"].encode()
    assert [group in path.read_bytes() for path in Path("out").rglob("run-*.wandb")] == [True] * 3
    [table] = [json.loads(path.read_bytes()) for path in Path("out").rglob("results*.table.json")]
    methods = [row[table["columns"].index("method")] for row in table["data"]]
    assert methods == ["qlearning", "exploring"]
