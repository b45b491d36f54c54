"""The figures and the video of a finished run. A failure to draw one is only a warning."""

from collections.abc import Callable
from pathlib import Path

from tabdeep.errors import log_and_suppress_errors
from tabdeep.streams import RngPhase
from tabdeep.training.trainer import Trainer
from tabdeep.utils.run_files import CURVE_FILE, POLICY_FILE, VIDEO_FILE


def save_figures(trainer: Trainer, get_output_path: Callable[[str], Path]) -> None:
    # matplotlib and pygame are slow to import, and a run without figures needs neither.
    if not trainer.settings.figures:
        return
    title = f"{trainer.settings.algo} on {trainer.settings.env}"
    with log_and_suppress_errors(f"Drawing {CURVE_FILE}"):
        from tabdeep.visualization.learning_curve import save_curve

        save_curve(get_output_path(CURVE_FILE), trainer.metric_log.rows, title)
    with log_and_suppress_errors(f"Drawing {POLICY_FILE}"):
        from tabdeep.visualization.policy_plot import save_policy

        save_policy(get_output_path(POLICY_FILE), trainer.task, trainer.algorithm, title)
    if trainer.settings.wandb != "off":
        with log_and_suppress_errors(f"Recording {VIDEO_FILE}"):
            from tabdeep.visualization.playback import save_video

            evaluator = trainer.make_evaluator(RngPhase.EVALUATION)
            save_video(get_output_path(VIDEO_FILE), evaluator, trainer.agent)
