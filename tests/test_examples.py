"""The files of examples/. The notebooks run in a real kernel, on small budgets."""

import runpy

import nbformat
from helpers import ROOT
from nbclient import NotebookClient

NOTEBOOKS = ["quick-start", "your-environment", "table-tiles-network"]
SMALL_BUDGETS_CELL = """
def patch():
    import tabdeep.evaluation.evaluator

    def override(function, **overrides):
        return lambda *args, **keywords: function(*args, **keywords | overrides)

    tabdeep.evaluation.evaluator.REFERENCE_STEPS = 200
    run = {"frames": 2048, "eval_episodes": 2, "eval_max_steps": 20, "probe_steps": 200}
    study = {"seeds": 1, "workers": 1, "tune_trials": 0, "figures": False}
    tabdeep.train = override(tabdeep.train, **run)
    tabdeep.compare = override(tabdeep.compare, **run, **study)
    tabdeep.evaluate = override(tabdeep.evaluate, episodes=2)

patch()
"""


def get_html(cells):
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return [output.data["text/html"] for output in outputs if "text/html" in output.get("data", ())]


def test_notebooks_display_progress_runs_and_reports(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    assert {path.stem for path in ROOT.glob("examples/*.ipynb")} == set(NOTEBOOKS)
    cells = {name: nbformat.read(ROOT / f"examples/{name}.ipynb", 4).cells for name in NOTEBOOKS}
    # One kernel imports torch once. Its variables are deleted before each notebook.
    combined = nbformat.v4.new_notebook()
    combined.cells.append(nbformat.v4.new_code_cell(SMALL_BUDGETS_CELL))
    for name in NOTEBOOKS:
        combined.cells += [nbformat.v4.new_code_cell("%reset -f"), *cells[name]]
    NotebookClient(combined, kernel_name="python3", timeout=600, startup_timeout=180).execute()

    progress_bar, run = get_html(cells["quick-start"])[:2]
    assert progress_bar.startswith('<progress value="1.000">') and "2,048 frames" in progress_bar
    assert "return_mean" in run and run.count("<img") == 2
    report, _, run = get_html(cells["your-environment"])
    assert "MyMaze" in report and "<img" in report and "collisions" in run
    *runs, report = get_html(cells["table-tiles-network"])
    assert [run.count("<img") for run in runs] == [2, 2, 2] and "tiles" in report


def test_torchrl_loop_finds_the_shortest_path(capsys):
    runpy.run_path(str(ROOT / "examples/torchrl_loop.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("Greedy return: -13\n")
