"""Running the benchmarks' implementations, each in a fresh process. Needs Linux or macOS.

Import no large library in the parent: a child's peak memory is never reported below its parent's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BASELINES_DIRECTORY = ROOT / "benchmarks" / "baselines"
BASELINES_VENV = ROOT / ".venv-peers"
FIRST_SEED = 100  # the presets were tuned on lower seeds
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class ChildProcessFailure(RuntimeError):
    """A child process ended with an error. The message holds the end of its output."""


@dataclass(frozen=True)
class ProcessResult:
    seconds: float  # by the wall clock, start-up included
    peak_megabytes: float
    output: dict[str, Any]  # the last line of JSON that it printed, if any


def run_child(*command: object) -> ProcessResult:
    """Run a command from the repository's root, and measure it."""
    arguments = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        start = time.perf_counter()
        with subprocess.Popen(arguments, cwd=ROOT, stdout=output, stderr=output) as child:
            # Unlike getrusage, wait4 gives the peak of this child alone.
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        output.seek(0)
        lines = output.read().splitlines()
    if child.returncode:
        heading = f"{' '.join(arguments)} ended with status {child.returncode}:"
        raise ChildProcessFailure("\n".join([heading, *lines[-20:]]))
    return ProcessResult(seconds, usage.ru_maxrss * RSS_UNIT_BYTES / 1e6, parse_last_json(lines))


def parse_last_json(lines: list[str]) -> dict[str, Any]:
    return next((json.loads(line) for line in reversed(lines) if line.startswith('{"')), {})


@cache
def get_baselines_python() -> Path:
    """The interpreter that has the baselines, installed on first use and when their pins change."""
    if "BASELINES_PYTHON" in os.environ:  # an interpreter that already has them
        return Path(os.environ["BASELINES_PYTHON"])
    python = BASELINES_VENV / "bin" / "python"
    requirements = BASELINES_DIRECTORY / "requirements.txt"
    installed = BASELINES_VENV / "installed-requirements.txt"
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        print(f"Installing the baselines into {BASELINES_VENV}", file=sys.stderr)
        run_child(sys.executable, "-m", "venv", "--clear", BASELINES_VENV)
        run_child(python, "-m", "pip", "install", "--requirement", requirements)
        # The baselines take only GridWorld from tabdeep, and the pins cover what that imports.
        run_child(python, "-m", "pip", "install", "--no-deps", "--editable", ROOT)
        installed.write_bytes(requirements.read_bytes())
    return python


def run_baseline(script: str, *arguments: object) -> ProcessResult:
    """Run a script of the baselines directory in the baselines' environment."""
    return run_child(get_baselines_python(), BASELINES_DIRECTORY / script, *arguments)


def run_locally(script: str, *arguments: object) -> ProcessResult:
    """Run a script of the baselines directory in the environment of this process."""
    return run_child(sys.executable, BASELINES_DIRECTORY / script, *arguments)


def run_training(
    env: str, algo: str, *flags: object, python: str = sys.executable
) -> tuple[dict[str, Any], ProcessResult]:
    """Run `tabdeep train`, and return its summary.json and its measurements."""
    with tempfile.TemporaryDirectory() as run_directory:
        arguments = ["--env", env, "--algo", algo, "--out", run_directory, *flags]
        result = run_child(python, "-m", "tabdeep", "train", *arguments)
        return json.loads(Path(run_directory, "summary.json").read_bytes()), result


def print_table(heading: str, header: list[str], rows: list[list[str]], note: str = "") -> None:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    print("\n\n".join(part for part in (f"## {heading}", "\n".join(lines), note) if part) + "\n")
