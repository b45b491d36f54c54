"""The measurements of a trained agent that go into summary.json."""

import timeit
from pathlib import Path
from typing import Any

import numpy as np

from tabdeep.models import count_parameters
from tabdeep.streams import RngPhase
from tabdeep.training.trainer import Trainer
from tabdeep.utils.summary import ModelInfo

LATENCY_SAMPLE_COUNT = 20


def evaluate_agents(trainer: Trainer) -> dict[str, Any]:
    """Return the summary's `evaluation` and `best`, where the run has them.

    The best agent was selected on the validation episodes, so it too is evaluated on fresh ones.
    """
    episode_count = trainer.settings.eval_episodes
    if episode_count == 0:
        return {}
    evaluator = trainer.make_evaluator(RngPhase.EVALUATION)
    final = evaluator(trainer.agent, episode_count).summary
    best_agent = trainer.make_best_agent()
    if best_agent is None or trainer.best is None:
        return {"evaluation": final}
    frames = trainer.best["frames"]
    is_final = frames == trainer.progress.frames
    best = final if is_final else evaluator(best_agent, episode_count).summary
    return {"evaluation": final, "best": {"frames": frames, "evaluation": best}}


def measure_model(trainer: Trainer, agent_path: Path) -> ModelInfo:
    """Measure the size of the model and the latency of one greedy action."""
    agent = trainer.agent
    observation = np.array(trainer.collector.envs.observation[:1])
    seconds = timeit.repeat(
        lambda: agent.inference(observation).argmax(), number=1, repeat=LATENCY_SAMPLE_COUNT
    )
    return ModelInfo(
        kind=agent.model.shape.kind,
        parameters=count_parameters(agent.model),
        bytes=agent_path.stat().st_size,
        action_seconds=float(np.median(seconds)),
        binned_dimensions=getattr(agent.model, "binned_dimension_count", None),
    )
