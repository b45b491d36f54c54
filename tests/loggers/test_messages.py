from tabdeep.api.run import Run
from tabdeep.loggers.final_metrics import get_final_metrics
from tabdeep.loggers.messages import format_evaluation
from tabdeep.utils.summary import RunSummary

EVALUATION = {
    "episodes": 8,
    "seed": 0,
    "sample": False,
    "max_steps": 1000,
    "return_mean": 2.5,
    "length_mean": 7.0,
    "success_rate": None,
    "info": {"<b>\n": 0.5},
    "cut_rate": 0.25,
    "unseen_state_rate": 0.125,
    "random_return": -3.0,
    "sampled_return": None,
}


def test_format_evaluation_lists_every_metric_that_has_a_value():
    assert [" ".join(line.split()) for line in format_evaluation(EVALUATION)] == [
        "Evaluation over 8 greedy episodes:",
        "return_mean 2.5",
        "random_return -3",
        "length_mean 7",
        "cut_rate 0.25",
        "unseen_state_rate 0.125",
        r"info['<b>\n'] 0.5",
        "2 of these episodes were cut at 1,000 steps, as the task has no step limit of its own.",
    ]


def test_final_metrics_include_info_and_exclude_parameters():
    assert get_final_metrics(RunSummary(status="done", evaluation=EVALUATION)) == {
        "evaluation/return_mean": 2.5,
        "evaluation/length_mean": 7.0,
        "evaluation/info/<b>\n": 0.5,
        "evaluation/cut_rate": 0.25,
        "evaluation/unseen_state_rate": 0.125,
        "evaluation/random_return": -3.0,
    }


def test_run_html_embeds_figures_and_escapes_user_text(tmp_path):
    (tmp_path / "curve.png").write_bytes(b"abc")
    summary = {"algo": "dqn", "env": "<i>", "frames": 1, "train_seconds": 1}
    page = Run(tmp_path, summary | {"evaluation": EVALUATION})._repr_html_()
    assert page.count("<img") == 1 and 'src="data:image/png;base64,YWJj"' in page
    assert "&lt;i&gt;" in page and "&lt;b&gt;" in page and "<i>" not in page and "<b>" not in page
