import numpy as np
import pytest
from report.factories import make_run

from tabdeep.report import curves
from tabdeep.report.records import read_runs


def test_curve_band_covers_common_frames_only():
    short = curves.Curve(*np.array([[10, 30], [1, 3], [0, 20]], dtype=float))
    long = curves.Curve(*np.array([[10, 20, 40], [3, 4, 6], [2, 12, 32]], dtype=float))
    band = curves.compute_curve_band([short, long])
    assert (list(band.x), list(band.mean)) == ([10, 20, 30], [1, 11, 21])
    assert list(curves.compute_curve_band([short, long], by_seconds=True).x) == [2, 3, 4]


def test_band_is_t_interval_clipped_to_range():
    band = curves.compute_band([1, 2], [np.array([10.0, 50]), np.array([10.0, 20, 30, 40, 50])])
    # The standard error of the second sample is 7.071, and the critical value is 2.776.
    assert [*band.low, *band.high] == pytest.approx([10, 10.37, 50, 49.63], abs=0.005)


def test_validation_curve_excludes_final_evaluation(tmp_path):
    rows = [(100, 1, 1, "", 5), (500, 2, 2, 3, ""), (1000, 3, 3, 4, 8)]
    (run,) = read_runs([make_run(tmp_path / "run", score=6, seconds=3, curve=rows)])
    assert np.array(curves.get_validation_curve(run)).tolist() == [[100, 1000], [1, 3], [5, 8]]


@pytest.mark.parametrize(
    ("max_points", "expected"), [(4, [[1, 2, 3, 4], [30, 20, 10, 4]]), (2, [[1.5, 3.5], [25, 7]])]
)
def test_episode_band_averages_seeds_and_blocks(max_points, expected, tmp_path):
    runs = read_runs(
        make_run(tmp_path / str(seed), episode_log=[(1, length) for length in lengths])
        for seed, lengths in enumerate([[40, 20, 12, 4], [20, 20, 8, 4, 99]])
    )
    band = curves.compute_episode_band(runs, "length", max_points)
    assert [list(band.x), list(band.mean)] == expected


def test_training_curve_pools_an_episode_for_each_environment(tmp_path):
    rows = [(10, 1, 1, 400, ""), (20, 2, 4, -200, ""), (30, 3, 8, 0, ""), (40, 4, 9, 400, "")]
    (run,) = read_runs([make_run(tmp_path / "run", curve=rows, num_envs=4)])
    assert np.array(curves.get_training_curve(run)).tolist() == [[20, 30], [2, 3], [-50, 0]]


def test_training_return_weighs_rows_by_episode_count(tmp_path):
    rows = [(1, 1, 70, -900, ""), (2, 2, 95, -20, ""), (3, 3, 95, "", ""), (4, 4, 100, -40, "")]
    (run,) = read_runs([make_run(tmp_path / "run", curve=rows)])
    # Of episodes 81 to 100, fifteen average -20 and five average -40.
    assert curves.compute_late_training_return(run) == -25
    assert curves.compute_mean_training_return(run) == -(70 * 900 + 25 * 20 + 5 * 40) / 100
