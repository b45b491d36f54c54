"""The manual's commands and examples, run page by page on small budgets."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path

import api_page
import pytest
import settings_page
from helpers import ROOT, format_flags

import tabdeep
from tabdeep.cli import main
from tabdeep.report.drawing import Image

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_EXAMPLES = ROOT / "tests/fixtures/released-examples.md"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.(?:py|yaml))\n")
COMMAND = re.compile(r"^(?:tabdeep |\S*python (?=train|evaluate))(\w+)(?:\.py)?(.*)", re.MULTILINE)
# Independent of BLOCK and COMMAND, to detect commands that those patterns miss.
COMMAND_LINE = re.compile(
    r"^[\s$]*(?:tabdeep [a-z]|\S*python (?:train|evaluate)\.py)", re.MULTILINE
)
# These need a screen, an account or a cluster, and have their own tests.
SKIPPED_COMMAND = re.compile(r"^play|--render|--wandb online|--ray")

SMALL_RUN = {"frames": 512, "eval_episodes": 2, "eval_max_steps": 20, "probe_steps": 200}
SMALL_SETTINGS = {
    "train": SMALL_RUN,
    "evaluate": {"episodes": 2, "max_steps": 20},
    "compare": SMALL_RUN | {"seeds": 1, "workers": 1, "tune_trials": 0},
    "tune": SMALL_RUN | {"seeds": 1, "workers": 1, "trials": 2},
}


def find_commands(script):
    return COMMAND.findall(script.replace("\\\n", ""))


def run_command(name, argument_text):
    arguments = [name, *shlex.split(argument_text, comments=True)]
    overrides = {"frames": 1024} if "--resume" in arguments else SMALL_SETTINGS.get(name, {})
    if "--episodes" in arguments and name == "train":
        overrides = {"episodes": 2, "eval_episodes": 2}
    assert main([*arguments, *format_flags(overrides)]) == 0, arguments


def call_with_overrides(function, overrides, *args, **keywords):
    return function(*args, **keywords | overrides)


@pytest.mark.parametrize(
    "page",
    [page for page in [*PAGES, RELEASED_EXAMPLES] if "```" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_page_examples_run(page, monkeypatch, in_process_pool, request):
    Path("checkpoints").symlink_to(ROOT / "checkpoints")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    # These would take most of the time, and have their own tests.
    monkeypatch.setattr("tabdeep.report.drawing._render", lambda axes: Image(b""))
    monkeypatch.setattr("tabdeep.evaluation.evaluator.REFERENCE_STEPS", 200)
    for name in ("train", "evaluate", "compare"):
        monkeypatch.setattr(
            tabdeep,
            name,
            partial(call_with_overrides, getattr(tabdeep, name), SMALL_SETTINGS[name]),
        )
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if match := FILE_NAME.match(text):
            Path(match[1]).write_text(text, "utf-8")
            if match[1].endswith(".py"):  # another page may have a module of the same name
                request.addfinalizer(partial(sys.modules.pop, Path(match[1]).stem, None))
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for name, argument_text in find_commands(text):
                if not SKIPPED_COMMAND.search(name + argument_text):
                    run_command(name, argument_text)


def test_command_parser_finds_every_command_of_the_manual():
    names = set()
    for page in PAGES:
        text = page.read_text("utf-8")
        scripts = [block for language, block in BLOCK.findall(text) if language == "sh"]
        commands = [command for script in scripts for command in find_commands(script)]
        code = "".join(text.split("```")[1::2])
        assert len(commands) == len(COMMAND_LINE.findall(code)), page.name
        names |= {
            name
            for name, argument_text in commands
            if not SKIPPED_COMMAND.search(name + argument_text)
        }
    assert names >= {"train", "evaluate", "compare", "report", "tune", "solve"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("generator", [settings_page, api_page], ids=["settings", "api"])
def test_generated_page_is_current(generator):
    assert generator.PAGE.read_text("utf-8") == generator.build_page()
