import re

from report.factories import (
    get_answer_text,
    load_comparison,
    make_evaluation,
    make_returns,
    make_run,
    make_seeds,
    make_study,
)

from tabdeep.report.conclusions import build_answer


def test_answer_for_clear_result(tmp_path):
    evaluation = {"random_return": -200}
    entries = make_seeds(tmp_path, "qlearning", make_returns(395), evaluation=evaluation)
    entries += make_seeds(tmp_path, "dqn", make_returns(410), seconds=10, evaluation=evaluation)
    skipped = [{"env": env, "label": "dyna-q", "reason": f"{env}."} for env in ("gridworld", "a")]
    make_study(tmp_path, entries, target={"gridworld": 390}, skipped=skipped)
    assert build_answer(load_comparison(tmp_path)) == [
        "On gridworld, use a network (dqn): it scores higher than qlearning.",
        "In mean return, dqn (410.0) scores higher than qlearning (395.0).",
        "The random policy scores -200.0, and the best mean is 15.0 short of the upper bound of "
        "425.0.",
        "dyna-q could not run: gridworld.",
        "To reach a return of 390.0 (the study's target), qlearning (median 1.02 s) needs fewer "
        "seconds than dqn (median 10.2 s).",
        "As for size, dqn (20.0 kB) is smaller than qlearning (128.0 kB).",
    ]


def test_three_verdicts_are_distinct_and_seed_count_is_stated(tmp_path):
    make_seeds(tmp_path, "qlearning", make_returns(400))
    make_seeds(tmp_path, "sarsa", make_returns(399))
    make_seeds(tmp_path, "dqn", [400, 400, 400, 400, 300])
    make_seeds(tmp_path, "ppo", make_returns(300))
    text = get_answer_text(tmp_path)
    assert (
        "qlearning (400.0) is equivalent within ±8.00 to sarsa (399.0), and shows no clear "
        "difference from dqn (380.0), and scores higher than ppo (300.0)."
    ) in text
    # The normal approximation is (2.638 + 0.842)² x 2002.5 / 20² = 60.6, and t adds about 3.5.
    assert re.search("between qlearning and dqn would take a new study of about 6[45] seeds", text)


def test_significant_difference_prints_distinct_values(tmp_path):
    entries = make_seeds(tmp_path, "qlearning", [-13.0] * 5)
    entries += make_seeds(tmp_path, "sarsa", [-13.004] * 5)
    make_study(tmp_path, entries, margin={"gridworld": 0})
    assert "qlearning (-13.000) scores higher than sarsa (-13.004)" in get_answer_text(tmp_path)


def test_long_method_list_is_truncated(tmp_path):
    for bins in (10, 20, 30, 40, 50):
        make_seeds(tmp_path, "sarsa", make_returns(bins), bins=bins)
    expected = "bins 50 (50.0) scores higher than sarsa with bins 40 (40.0) and 3 others."
    assert expected in get_answer_text(tmp_path)


def test_one_seed_each_names_no_winner(tmp_path):
    make_seeds(tmp_path, "qlearning", [400])
    make_seeds(tmp_path, "dqn", [0])
    text = get_answer_text(tmp_path)
    assert "qlearning (400.0) shows no clear difference from dqn (0)" in text
    assert "higher than" not in text
    assert "seconds than" not in text


def test_budget_sweep_ranks_frames(tmp_path):
    for algo, scores in {"dqn": (400, 400), "qlearning": (0, 410)}.items():
        for frames, score in zip((1000, 10_000), scores, strict=True):
            make_seeds(tmp_path, algo, make_returns(score), frames=frames)
    text = get_answer_text(tmp_path)
    assert "With 10,000 frames, qlearning (410.0) scores higher than dqn (400.0)" in text
    assert "dqn leads at 1,000 frames" in text
    assert "dqn (median 1,000) needs fewer frames than qlearning (median 10,000)" in text


def test_tie_on_smaller_budget_names_worse_method(tmp_path):
    sweeps = {"dqn": (0, 400, 410), "ppo": (0, 400, 410), "qlearning": (0, 100, 410)}
    for algo, scores in sweeps.items():
        for frames, score in zip((100, 1000, 10_000), scores, strict=True):
            make_seeds(tmp_path, algo, make_returns(score), frames=frames)
    assert (
        "On smaller budgets, no method clearly leads at 100 frames; "
        "qlearning trails at 1,000 frames."
    ) in get_answer_text(tmp_path)


def test_transfer_scores_are_ranked(tmp_path):
    for algo, score in (("qlearning", 100), ("dqn", 300)):
        transfer = {"15 obstacles": make_evaluation(score)}
        make_seeds(tmp_path, algo, make_returns(400), summary={"transfer": transfer})
    assert "On changed tasks, dqn leads on “15 obstacles”." in get_answer_text(tmp_path)


def test_unequal_scoring_gets_no_verdict(tmp_path):
    make_seeds(tmp_path, "qlearning", make_returns(400))
    make_seeds(tmp_path, "ppo", make_returns(300), frames=42_000, evaluation={"sample": True})
    text = get_answer_text(tmp_path)
    assert "not comparable: qlearning had greedy actions" in text
    assert "qlearning (400.0) and ppo (300.0)" in text
    assert "1,000 for qlearning to 42,000 for ppo" in text
    assert "higher" not in text


def test_unequal_hardware_gets_no_verdict_on_seconds(tmp_path):
    make_seeds(tmp_path, "qlearning", make_returns(400), seconds=9, threads=1)
    make_seeds(tmp_path, "ppo", make_returns(400), threads=8)
    assert "the seconds are not comparable: qlearning had 1 thread" in get_answer_text(tmp_path)


def test_training_return_is_reported_when_order_reverses(tmp_path):
    for algo, greedy, exploring in (("qlearning", -13, -50), ("sarsa", -17, -27)):
        curve = [(1000, 1, 500, exploring, "")]
        make_seeds(tmp_path, algo, [greedy] * 5, curve=curve, evaluation={"random_return": -5000})
    text = get_answer_text(tmp_path)
    assert "qlearning (-13.0) scores higher than sarsa (-17.0)" in text
    assert "sarsa (-27.0) earns more than qlearning (-50.0)" in text


def test_return_over_training_is_reported_for_equal_episode_budgets(tmp_path):
    for algo, early_return in (("qlearning", -80), ("sarsa", -40)):
        curve = [(500, 1, 50, early_return, ""), (1000, 2, 100, -20, "")]
        make_seeds(tmp_path, algo, [-15] * 5, curve=curve, frames=None, episodes=100)
    expected = "Over all of training, with exploration still on, sarsa (-30.0) earns more than"
    assert expected in get_answer_text(tmp_path)


def test_frames_are_ranked_for_equal_episodes_with_equal_returns(tmp_path):
    for algo, frames in (("qlearning", 5000), ("dyna-q", 1200)):
        summary = {"frames": frames, "goal_reached": True}
        make_seeds(tmp_path, algo, [1] * 5, summary=summary, frames=None, episodes=50)
    expected = "For the same episodes, dyna-q (median 1,200) needs fewer frames than qlearning"
    assert expected in get_answer_text(tmp_path)


def test_no_success_gets_no_recommendation_or_speed_verdict(tmp_path):
    for algo, seconds in (("dqn", 1), ("ppo", 9)):
        make_seeds(tmp_path, algo, [-200] * 5, seconds=seconds, evaluation={"success_rate": 0})
    text = get_answer_text(tmp_path)
    assert "use none of these yet" in text
    assert "dqn and ppo never reached the goal" in text
    assert "fewer seconds" not in text


def test_unreached_target_is_reported(tmp_path):
    entries = make_seeds(tmp_path, "dqn", [1, 2]) + make_seeds(tmp_path, "ppo", [1, 2])
    make_study(tmp_path, entries, target={"gridworld": 400})
    assert "No run reached a return of 400.0" in get_answer_text(tmp_path)


def test_method_that_never_reaches_target_is_no_tie_in_seconds(tmp_path):
    make_seeds(tmp_path, "dqn", [400, 401, 402])
    make_seeds(tmp_path, "ppo", [0, 1, 2])
    assert "reached it, unlike ppo (reached by 0 of 3 seeds)" in get_answer_text(tmp_path)


def test_nearly_equal_sizes_name_no_smaller_agent(tmp_path):
    make_run(tmp_path / "a", "qlearning")
    make_run(tmp_path / "b", "sarsa", agent={"bytes": 128_008})
    assert "smaller" not in get_answer_text(tmp_path)
