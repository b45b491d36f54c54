import numpy as np
import pytest
from report.factories import load_comparison, make_returns, make_seeds, make_study

from tabdeep.report.recommendation import format_recommendation

# With a best mean near 400, the margin is near 12.
RANDOM = {"random_return": -200}
NOISY = [300, 350, 400, 450, 500]


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        (
            {"qlearning": (make_returns(398), 1), "dqn": (make_returns(400), 15)},
            "use the table (qlearning): the same return as dqn in a fifteenth of the training time",
        ),
        (
            {"qlearning": (make_returns(394), 1), "dqn": (make_returns(400), 15)},
            "use the table (qlearning): nearly the same return as dqn (6.00 lower, within the "
            "margin of 12.0) in a fifteenth of the training time",
        ),
        (
            {"qlearning": ([400] * 3, 40), "dqn": ([400] * 3, 1), "ppo": ([400] * 3, 2)},
            "use a network (dqn): the same return as qlearning in 1/40 of the training time",
        ),
        (
            {"qlearning": (make_returns(398), 1), "dqn": (make_returns(400), 1)},
            "use the table (qlearning): the same return as dqn, and a simpler model",
        ),
        (
            {"dqn": (make_returns(400), 1), "ppo": (make_returns(401), 1)},
            "use ppo: the same return as dqn, so either will do",
        ),
        (
            {"qlearning": (make_returns(370), 1), "dqn": (make_returns(400), 15)},
            "use a network (dqn): it scores higher than qlearning",
        ),
        (
            {"qlearning": (NOISY, 1), "dqn": (make_returns(405), 1.5)},
            "use the table (qlearning) for now: a similar mean return to dqn in 67% of the "
            "training time",
        ),
        (
            {"qlearning": (NOISY, 1), "dqn": (make_returns(450), 15)},
            "use a network (dqn) for now: the highest mean return, but no clear difference from "
            "qlearning",
        ),
        (
            {"qlearning": ([400], 1), "dqn": ([0], 15)},
            "one seed each is too few for a recommendation: run again with --seeds 5",
        ),
        (
            {"qlearning": ([-199.8] * 5, 1), "dqn": ([-300] * 5, 15)},
            "use none of these yet: no method scores clearly above the random policy",
        ),
        ({"dqn": (make_returns(400), 1)}, "only dqn has a score: a mean return of 400.0"),
    ],
)
def test_recommendation_follows_scores_then_time_then_simplicity(methods, expected, tmp_path):
    for algo, (scores, seconds) in methods.items():
        make_seeds(tmp_path, algo, scores, seconds=seconds, evaluation=RANDOM)
    assert format_recommendation(load_comparison(tmp_path)) == f"On gridworld, {expected}."


@pytest.mark.parametrize(
    "get_options",
    [
        lambda steps: {"summary": {"frames": 5000 - 70 * steps, "goal_reached": True}},
        lambda steps: {"curve": [(1000, 1, 50, steps / 100, "")]},
    ],
    ids=["frames", "training return"],
)
def test_tie_on_episode_budget_goes_to_faster_learner(get_options, tmp_path):
    for steps in (0, 49, 50):  # the last two differ too little to tell apart
        options = {"frames": None, "episodes": 50, "planning_steps": steps} | get_options(steps)
        make_seeds(tmp_path, "dyna-q", [1] * 5, seconds=1 + steps, **options)
    assert format_recommendation(load_comparison(tmp_path)) == (
        "On gridworld, use dyna-q with planning_steps 50: the same return as dyna-q with "
        "planning_steps 0, and it learns in fewer episodes."
    )


@pytest.mark.parametrize("ppo_frames", [1000, 2000])
def test_seconds_to_threshold_break_tie_before_the_length_of_a_run(ppo_frames, tmp_path):
    make_seeds(tmp_path, "dqn", make_returns(400), seconds=2, curve=[(100, 0.2, 1, 0, 400)])
    make_seeds(tmp_path, "ppo", make_returns(400), frames=ppo_frames)
    expected = "use dqn: the same return as ppo, and it learns in less time."
    assert format_recommendation(load_comparison(tmp_path)).endswith(expected)


def test_variance_from_shared_episodes_does_not_hide_equivalence(tmp_path):
    make_seeds(tmp_path, "qlearning", np.add(NOISY, [0, -1, 0, 1, -1]).tolist())
    make_seeds(tmp_path, "dqn", NOISY, seconds=5)
    assert "the same return as dqn in a fifth" in format_recommendation(load_comparison(tmp_path))


def test_large_shortfall_is_stated_without_significance(tmp_path):
    make_seeds(tmp_path, "qlearning", [score - 5 for score in NOISY])
    make_seeds(tmp_path, "dqn", NOISY)
    assert "(5.00 lower, within the margin" in format_recommendation(load_comparison(tmp_path))


def test_tiles_are_a_kind_of_model(tmp_path):
    for model, score in {"table": 300, "tiles": 400, "mlp": 400}.items():
        make_seeds(tmp_path, "sarsa", make_returns(score), model=model)
    assert format_recommendation(load_comparison(tmp_path)) == (
        "On gridworld, use tile coding (sarsa with model tiles): the same return as sarsa with "
        "model mlp, and a simpler model."
    )


def test_time_on_unequal_hardware_is_no_reason(tmp_path):
    make_seeds(tmp_path, "qlearning", make_returns(400), seconds=9, threads=1)
    make_seeds(tmp_path, "ppo", make_returns(400), threads=8)
    assert format_recommendation(load_comparison(tmp_path)).endswith("ppo, and a simpler model.")


def test_study_margin_replaces_default(tmp_path):
    entries = make_seeds(tmp_path, "qlearning", make_returns(370))
    entries += make_seeds(tmp_path, "dqn", make_returns(400))
    make_study(tmp_path, entries, margin={"gridworld": 40})
    assert "the same return as dqn" in format_recommendation(load_comparison(tmp_path))
