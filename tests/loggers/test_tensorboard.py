import csv

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tabdeep


def assert_matches_metrics_csv(run_directory):
    events = EventAccumulator(str(run_directory / "tensorboard")).Reload()
    rows = list(csv.DictReader((run_directory / "metrics.csv").read_text().splitlines()))
    for name in rows[0].keys() - {"frames"}:
        filled = [row for row in rows if row[name]]
        points = events.Scalars(name)
        assert [point.step for point in points] == [int(row["frames"]) for row in filled]
        values = [float(row[name]) for row in filled]
        assert [point.value for point in points] == pytest.approx(values)
    return events


def test_events_hold_metrics_evaluation_and_figures(train, draw_figures):
    run = train(tensorboard=True)
    events = assert_matches_metrics_csv(run.path)
    (final,) = events.Scalars("evaluation/return_mean")
    assert (final.step, final.value) == (2_000, pytest.approx(run.evaluation["return_mean"]))
    assert sorted(events.Tags()["images"]) == ["curve", "policy"]


def test_each_row_appears_once_after_resume(crash_and_resume):
    events = assert_matches_metrics_csv(crash_and_resume(tensorboard=True).path)
    assert len(events.Scalars("seconds")) == 20


def test_resuming_a_finished_run_hides_no_row(train):
    run = tabdeep.train(resume=train(tensorboard=True), quiet=True)
    assert len(assert_matches_metrics_csv(run.path).Scalars("seconds")) == 20
