import csv
import html
import json
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from matplotlib.image import imsave
from report.factories import make_returns, make_run, make_seeds, make_study

from tabdeep.errors import InputError
from tabdeep.report import build_report

MARKUP_NAME = r"=<b>a|b</b> *c* [d](e) `f` $\g$ &amp; 表"
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
]
# Chromium's window cannot be as narrow as a phone, but a frame can.
MEASURING_PAGE = """<iframe src="report.html" width="390"></iframe>
<iframe src="report.html" width="1280"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: [...page.images].filter(image => image.naturalWidth > 0).length,
    answer: [...page.querySelectorAll(".answer li")].map(item => item.innerText),
  })))</script>"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A budget sweep with markup in its names, a failed run, tuning and a skipped method."""
    root, entries = tmp_path_factory.mktemp("study"), []
    for frames in (100, 1000):
        varied = {"frames": frames}
        entries += make_seeds(root, "qlearning", [50, 10, 30, 40, 20], varied=varied, hold=8)
        entries += make_seeds(
            root,
            "dqn",
            make_returns(400),
            label=MARKUP_NAME,
            varied=varied,
            evaluation={"spl": 0.5, "info": {MARKUP_NAME: 7}},
            n_step=1,
        )
    failure = {"status": "failed", "error": MARKUP_NAME}
    (root / entries[-1]["folder"] / "summary.json").write_text(json.dumps(failure))
    for entry in entries:
        imsave(root / entry["folder"] / "policy.png", [[0, 1]])
    trials = [
        {"settings": {}, "score": 111, "confirmation_score": 222},
        {"settings": {"bin_scale": 2}, "score": 333, "confirmation_score": 444},
        {"settings": {"bin_scale": 4}, "error": "too many states"},
    ]
    method = {"env": "gridworld", "label": "qlearning"}
    make_study(
        root,
        entries,
        name=MARKUP_NAME,
        command="tabdeep compare ```\n<b>",
        tuning=[method | {"seeds": [70, 71], "trials": trials, "chosen": 1}],
        skipped=[method | {"label": "dyna-q", "reason": MARKUP_NAME}],
    )
    return build_report([root], root)


@pytest.fixture(params=["html", "md"])
def page(request, report):
    """Either form of the report as HTML."""
    text = report.html.with_suffix(f".{request.param}").read_text(encoding="utf-8")
    return text if request.param == "html" else MarkdownIt().enable("table").render(text)


def test_document_has_answer_before_evidence(report, page):
    text = html.unescape(page)
    assert all(text.index(line) < text.index("Learning curves") for line in report.answer)
    for evidence in (
        "30.0 [10.4, 49.6]",
        "4 of 5",
        "20 runs (19 done, 1 failed)",
        "spl",
        f"info_{MARKUP_NAME}",
        f"dyna-q could not run: {MARKUP_NAME}",
        "32,000",
        "2.00 µs",
        "qlearning, seed 2: return 30.0.",
        "held for up to 8 steps",
        "tabdeep compare ```",
    ):
        assert evidence in text
    assert "1-step returns" not in text


def test_tuning_table_marks_chosen_candidate(page):
    section = page[page.index("What tuning tried") : page.index("Additions to the textbook")]
    cells = re.findall(r"<t[dh](?: [^>]*)?>(.*?)</t[dh]>", section)
    assert "(70, 71)" in section
    assert cells[5:] == [
        *("qlearning", "", "111.0", "222.0", "none"),
        *("qlearning", "yes", "333.0", "444.0", "bin_scale 2"),
        *("qlearning", "", "failed: too many states", "–", "bin_scale 4"),
    ]


def test_notebook_html_has_answer_and_figures_but_no_style_sheet(report):
    fragment = report._repr_html_()
    assert all(line in html.unescape(fragment) for line in report.answer)
    assert fragment.count('src="data:image/png') == 7
    assert not re.search("<b>|<style|<body", fragment)


def test_each_drawn_figure_has_a_pdf(report):
    paths = list(report.html.parent.glob("figures/*.png"))
    drawn = [path for path in paths if "policy" not in path.name]
    assert len(drawn) == 5
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in drawn)


def test_user_text_is_escaped(page):
    assert not re.search(r"<b>|<em>|href=\"e\"|<code>f", page)
    assert MARKUP_NAME in [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", page)]


def test_html_is_self_contained_and_markdown_figures_exist(report):
    links = re.findall(r'(?:src|href)="([^"]*)"', report.html.read_text(encoding="utf-8"))
    assert {link[:5] for link in links} == {"data:", "#sect"}
    markdown = report.html.with_suffix(".md").read_text(encoding="utf-8")
    paths = re.findall(r"^!\[.*\]\((.*)\)$", markdown, re.MULTILINE)
    assert len(paths) == 7
    assert all((report.html.parent / path).read_bytes().startswith(b"\x89PNG") for path in paths)


def test_results_have_a_row_for_each_run(report):
    with report.html.with_name("results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(report.rows) == 20
    first = ["gridworld", "qlearning", "0", "done", "100", "10", "1.0", "50.0"]
    assert list(rows[0].values())[:8] == first
    assert (rows[-1]["status"], rows[-1]["return_mean"], rows[-1]["frames"]) == ("failed", "", "")
    assert (rows[0][f"info_{MARKUP_NAME}"], rows[10][f"info_{MARKUP_NAME}"]) == ("", "7.0")
    assert (rows[-1]["label"], report.rows[-1]["label"]) == (f"'{MARKUP_NAME}", MARKUP_NAME)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_chromium_renders_without_overflow_at_two_widths(report, tmp_path):
    shutil.copy(report.html, tmp_path)
    (tmp_path / "measure.html").write_text(MEASURING_PAGE)
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags = [*CHROMIUM_FLAGS, *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    command = ["chromium", *flags, (tmp_path / "measure.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    measurements = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert measurements == [{"overflow": 0, "drawn": 7, "answer": report.answer}] * 2


@pytest.mark.filterwarnings("error")
def test_runs_without_scores_build_a_report(tmp_path):
    make_run(tmp_path / "a", env="Taxi-v4", summary={"status": "running"})
    make_run(tmp_path / "b", summary={"evaluation": None}, frames=None, episodes=10)
    (tmp_path / "b" / "metrics.csv").write_text("frames\nnonsense\n")
    report = build_report([tmp_path], tmp_path / "out")
    assert report.answer[0] == "On Taxi-v4, no run has a final score."
    text = report.html.read_text(encoding="utf-8")
    assert "metrics.csv is missing or damaged in 1 run" in text
    assert f"tabdeep train --config {tmp_path / 'b' / 'config.yaml'}" in text


def test_file_as_output_directory_is_rejected(tmp_path):
    run = make_run(tmp_path / "run")
    with pytest.raises(InputError, match="Cannot write a report into"):
        build_report([run], run / "config.yaml")
