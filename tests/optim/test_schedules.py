import pytest

from tabdeep.optim.schedules import Progress, Schedule


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, 1.0),
        ({"final": 0.2}, 0.8),
        ({"final": 0.2, "fraction": 0.5}, 0.6),
        ({"final": 0.2, "fraction": 0.1}, 0.2),
        ({"final": 0.2, "fraction": 0.5, "power": 2}, 0.4),
        ({"decay": 0.5}, 0.125),
        ({"decay": 0.5, "final": 0.3}, 0.3),
    ],
)
def test_value_after_3_episodes_and_a_quarter_of_the_budget(parameters, expected):
    schedule = Schedule(1.0, **parameters)
    schedule.update(Progress(frames=100, episodes=3, progress_fraction=0.25))
    assert [schedule.value, schedule.tensor.item()] == pytest.approx([expected] * 2)
