import pytest

from tabdeep.visualization.learning_curve import make_curve_figure, save_curve


def test_lines_skip_missing_values():
    rows = [
        {"frames": 10, "train_return": None, "eval_return": 1.0},
        {"frames": 20, "train_return": -3.0},
        {"frames": 30, "train_return": -2.0, "eval_return": 4.0},
    ]
    training, evaluation = make_curve_figure(rows, "").axes[0].lines
    assert training.get_xydata().tolist() == [[20, -3], [30, -2]]
    assert evaluation.get_xydata().tolist() == [[10, 1], [30, 4]]


def test_single_point_has_marker():
    (line,) = make_curve_figure([{"frames": 5, "train_return": 1.0}], "").axes[0].lines
    assert line.get_marker() == "o"


def test_empty_curve_shows_explanation():
    (note,) = make_curve_figure([{"frames": 5, "train_return": None}], "").axes[0].texts
    assert "No episode ended" in note.get_text()


def test_title_is_not_parsed_as_math(tmp_path):
    save_curve(tmp_path / "curve.png", [], r"$\my:Class$ on gridworld")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def make_rows(train_returns, eval_returns):
    return [
        {"frames": 10 * (index + 1), "train_return": train, "eval_return": evaluation}
        for index, (train, evaluation) in enumerate(zip(train_returns, eval_returns, strict=True))
    ]


def test_early_outliers_are_marked_outside_axis_range():
    rows = make_rows([-60, -40, -20, -15], [-1000, -1000, -17, -13])
    axes = make_curve_figure(rows, "").axes[0]
    low, high = axes.get_ylim()
    assert -70 < low < -60 and -13 < high < 0
    assert axes.lines[-1].get_xydata().tolist() == [[10, low], [20, low]]
    assert axes.lines[-1].get_label().endswith("-1,000")


@pytest.mark.parametrize(
    "rows", [make_rows([None] * 3, [-200, -150, -100]), make_rows([-20] * 3, [-13, -13, -1000])]
)
def test_gradual_curve_and_final_score_stay_in_axis_range(rows):
    low, _ = make_curve_figure(rows, "").axes[0].get_ylim()
    assert low < min(row["eval_return"] for row in rows)
