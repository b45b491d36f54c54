import csv
import ntpath
import shutil

import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from report.factories import load_comparisons, make_evaluation, make_run, make_seeds, make_study

from tabdeep.cli import main
from tabdeep.report import build_report
from tabdeep.report.results import build_result_rows, write_results


def read_cells(path, delimiter=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_formula_after_separator_stays_text_in_one_row(tmp_path):
    expected = {"a\r=2+2": "a\r'=2+2", "  =2+2": "'  =2+2", "a;@b": "a;'@b", "a, -1": "a, -1"}
    entries = [
        entry for label in expected for entry in make_seeds(tmp_path, "dqn", [-5], label=label)
    ]
    make_study(tmp_path, entries)
    build_report([tmp_path], tmp_path)
    header, *rows = read_cells(tmp_path / "results.csv")
    assert [row[header.index("label")] for row in rows] == list(expected.values())
    assert [row[header.index("return_mean")] for row in rows] == ["-5.0"] * 4


@given(st.text('a=+-@ ,;"\t\r\n', max_size=8))
def test_no_delimiter_yields_a_formula_cell(tmp_path, text):
    path = tmp_path / "results.csv"
    write_results(path, [{"seed": 0, f"varied_{text}": f"{text}=2+2"}])
    assert [len(row) for row in read_cells(path)] == [2, 2]
    for delimiter in ",;\t":
        cells = [cell for row in read_cells(path, delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("byte_count", [0, 40])
def test_truncated_study_json_exits_2_naming_the_file(byte_count, tmp_path, capsys):
    make_study(tmp_path, make_seeds(tmp_path, "dqn", [1]))
    path = tmp_path / "study.json"
    path.write_bytes(path.read_bytes()[:byte_count])
    assert main(["report", str(tmp_path)]) == 2
    assert "study.json is damaged" in capsys.readouterr().err


def test_truncated_config_is_a_failed_run_of_its_method(tmp_path):
    study = shutil.copytree(ROOT / "tests/fixtures/format-1/study", tmp_path / "study")
    path = study / "runs/FrozenLake-v1-dqn-seed-1/config.yaml"
    path.write_text("".join(path.read_text("utf-8").splitlines(keepends=True)[:20]), "utf-8")
    report = build_report([study], study)
    assert [(row["method"], row["seed"], row["error"]) for row in report.failed] == [
        ("dqn", 1, "config.yaml is missing or damaged")
    ]
    assert {row["method"] for row in report.rows} == {"qlearning", "dqn"}


def test_row_has_info_transfer_and_training_columns(tmp_path):
    evaluation = {"info": {"return_mean": 3, "unset": None}, "random_return": -7, "cut_rate": 0.25}
    transfer = {"15 obstacles": make_evaluation(60)}
    make_run(tmp_path / "run", evaluation=evaluation, summary={"transfer": transfer})
    (row,) = build_result_rows(load_comparisons(tmp_path), tmp_path)
    # One training episode returned -50, and nine returned 100.
    expected = {"return_mean": 100, "info_return_mean": 3, "random_return": -7, "cut_rate": 0.25}
    expected |= {"transfer_15 obstacles": 60, "mean_train_return": 85, "folder": "run"}
    assert {name: row[name] for name in expected} == expected


def test_directory_on_another_drive_is_absolute(tmp_path, monkeypatch):
    run_directory = make_run(tmp_path / "run")
    comparisons = load_comparisons(tmp_path)
    monkeypatch.setattr("os.path.relpath", lambda *_: ntpath.relpath(r"D:\run", r"C:\report"))
    (row,) = build_result_rows(comparisons, tmp_path)
    assert row["folder"] == run_directory.resolve().as_posix()
