import pytest
from report.factories import load_comparison, make_returns, make_seeds

from tabdeep.report.confounds import describe_confounds


def make_curve(returns):
    return [(100 * index, index, index, 0, value) for index, value in enumerate(returns, start=1)]


def get_confounds(root, scores, evaluation=(), **options):
    """Compare a table with a network that scores 400, where the random policy scores -200."""
    random = {"random_return": -200}
    make_seeds(root, "dqn", make_returns(400), evaluation=random)
    make_seeds(root, "qlearning", scores, evaluation=random | dict(evaluation), **options)
    return describe_confounds(load_comparison(root))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"curve": make_curve(range(120, 301, 20))}, "qlearning (+60.0) was still improving"),
        ({"agent": {"binned_dimensions": 2}}, "what limits qlearning (2 binned dimensions)"),
        ({"evaluation": {"unseen_state_rate": 0.3}}, "qlearning (30% of steps) met states"),
        ({"evaluation": {"cut_rate": 0.07}}, "qlearning (35 of 500 episodes)"),
        (
            {"evaluation": {"sampled_return": 390}},
            "sampled play for qlearning (300.0 against 390.0)",
        ),
        (
            {"summary": lambda seed: {"status": "failed" if seed < 2 else "done"}},
            "qlearning (2 of 5 runs) failed or did not finish",
        ),
    ],
)
def test_confound_is_named_with_its_size(options, expected, tmp_path):
    (sentence,) = get_confounds(tmp_path, make_returns(300), **options)
    assert expected in sentence


@pytest.mark.parametrize(
    ("score", "options"),
    [
        (300, {"curve": make_curve([0, 0, 0, 0, 100, 200, 300, 300, 300, 300])}),
        (300, {"curve": lambda seed: make_curve([300] * 9 + [300 + 200 * (-1) ** seed])}),
        (300, {"evaluation": {"sampled_return": 310, "unseen_state_rate": 0.001, "cut_rate": 0}}),
        (300, {"curve": lambda seed: make_curve([300] * 8 + [300 if seed else -200, 300])}),
        (420, {"curve": make_curve(range(240, 421, 20))}),
        (399, {"agent": {"binned_dimensions": 2}, "evaluation": {"unseen_state_rate": 0.3}}),
    ],
)
def test_plateau_noise_and_harmless_bins_are_no_confounds(score, options, tmp_path):
    assert get_confounds(tmp_path, make_returns(score), **options) == []


def test_seeds_near_random_policy_failed_to_learn(tmp_path):
    assert get_confounds(tmp_path, [400, 390, 200, -190, -250]) == [
        "Some seeds of qlearning (2 of 5; the mean of the others is 330.0) failed to learn."
    ]


def test_seed_without_success_failed_to_learn(tmp_path):
    make_seeds(
        tmp_path, "sarsa", [-200, -17, -17], evaluation=lambda seed: {"success_rate": seed / 2}
    )
    (sentence,) = describe_confounds(load_comparison(tmp_path))
    assert "sarsa (1 of 3; the mean of the others is -17.0)" in sentence
