import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    CHILD_ENVIRONMENT,
    ROOT,
    are_tensors_equal,
    format_flags,
    make_small_settings,
    run_python,
)

from tabdeep.cli import main
from tabdeep.cli.flags import Parser
from tabdeep.config import load_settings


def parse_settings(line):
    return load_settings(Parser("train", "").parse(line.split())[1])


def test_wandb_sweep_flags_parse_like_documented_flags():
    sweep = parse_settings(
        "--algo=dqn --learning_rate=1e-05 --double=False --dueling=True --max_grad_norm=None"
    )
    assert sweep == parse_settings(
        "--algo DQN --learning-rate 1e-5 --no-double --dueling --max-grad-norm null"
    )
    assert (sweep.learning_rate, sweep.double, sweep.dueling, sweep.max_grad_norm) == (
        1e-5,
        False,
        True,
        None,
    )


def test_lists_mappings_and_negative_numbers_parse():
    settings = parse_settings(
        "--algo sarsa --bins 4 5 --ranges [[-3,3],None] --initial-value -1e2 --eval-at 1e3"
        ' --env-kwargs {"name":"None","slip":false}'
    )
    assert (settings.bins, settings.ranges, settings.eval_at) == ([4, 5], [(-3, 3), None], [1000])
    assert (settings.initial_value, settings.env_kwargs) == (-100, {"name": "None", "slip": False})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --learning_rat 0.1", "Did you mean learning_rate"),
        ("train --resum x", "Did you mean resume"),
        ("train --frames 1.5", "frames"),
        ("train --num-envs 0", "num_envs"),
        ("train ppo", "does not follow a flag"),
        ("train --config absent.yaml", "absent.yaml"),
        ("train --resume absent", "not a run directory"),
        ("train --env CliffWalking-v0", "CliffWalking-v1"),
        ("train --algo json:loads", "no subclass"),
        ("train --out", "expected one argument"),
        ("evaluate", "--checkpoint"),
        ("evaluate --checkpoint absent --out scores", "no file absent"),
        ("evaluate --checkpoint x --episodes 0", "episodes"),
    ],
)
def test_invalid_input_exits_2_with_one_line_and_no_files(line, message, capsys, tmp_path):
    assert main(line.split()) == 2
    output = capsys.readouterr().err
    assert message in output and len(output.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_help_and_a_mistyped_flag_need_no_torch():
    program = """
import sys
from tabdeep.cli import COMMANDS, main
statuses = [main([name, flag]) for name in COMMANDS for flag in ("--help", "--sed=1")]
main(["train", "--algo", "dqn", "--help"])
print(set(statuses[::2]), set(statuses[1::2]), "torch" in sys.modules)
"""
    output = run_python("-c", program).stdout
    assert output.splitlines()[-1] == "{0} {2} False"
    assert "--gae-lambda" in output and "units in each hidden layer [128]" in output


def test_user_exception_prints_its_traceback(capsys):
    task = {"env": "mock_envs:Counter-v0", "env_kwargs": {"fail_at": 5, "failure": "exception"}}
    assert main(["train", *format_flags(make_small_settings("ppo", **task))]) == 1
    output = capsys.readouterr().err
    assert "mock_envs.py" in output and "Your environment" in output.splitlines()[-1]


def test_same_seed_gives_same_bytes_in_separate_processes():
    settings = format_flags(make_small_settings("ppo", seed=7, threads=2))
    training = run_python(ROOT / "train.py", *settings, "--out", "a")
    assert (training.returncode, training.stderr) == (0, "")
    assert main(["train", *settings, "--out", "b"]) == 0
    assert Path("a/agent.safetensors").read_bytes() == Path("b/agent.safetensors").read_bytes()
    evaluation = run_python(ROOT / "evaluate.py", "--checkpoint", "a")
    assert "return_mean" in evaluation.stdout and evaluation.stdout in training.stdout
    main(["train", *settings, "--seed", "8", "--out", "c"])
    assert not are_tensors_equal(Path("a/agent.safetensors"), Path("c/agent.safetensors"))


def test_ctrl_c_saves_and_exits_130():
    flags = ["--algo=qlearning", "--frames=1e12", "--out=run"]
    command = [sys.executable, "-m", "tabdeep", "train", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=CHILD_ENVIRONMENT, text=True, **pipes) as child:
        assert child.stdout.readline().startswith("Training")
        child.send_signal(signal.SIGINT)
        assert "tabdeep train --resume run" in child.communicate(timeout=120)[1]
    assert child.returncode == 130 and Path("run/state.safetensors").exists()
    assert json.loads(Path("run/summary.json").read_text())["status"] == "interrupted"


def test_help_replaces_unencodable_characters():
    environment = CHILD_ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, ROOT / "train.py", "--help"]
    assert b"discount ?" in subprocess.check_output(command, env=environment)
