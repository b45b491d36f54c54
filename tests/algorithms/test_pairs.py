"""Every algorithm with every model: it learns, respects action masks, and resumes exactly."""

import pytest
from helpers import ALGORITHMS, are_tensors_equal, make_trainer

from tabdeep import checkpoint
from tabdeep.config import get_settings_class

USER_MODEL = "user_models:Network"
PAIRS = [
    *({"algo": algo, "model": model} for algo in ALGORITHMS for model in ("table", "tiles", "mlp")),
    *({"algo": algo, "model": USER_MODEL} for algo in ("double-q", "dqn", "ppo")),
    {"algo": "sarsa", "model": "tiles", "trace_decay": 0.8},
    {"algo": "double-q", "model": "table", "trace_decay": 0.8},
    {"algo": "sarsa", "model": "table", "n_step": 3, "initial_value": 1, "initial_spread": 1},
]
SMALL = {"width": 16, "minibatch_size": 64, "warmup_frames": 64, "target_every": 64, "updates": 2}
SMALL |= {"epochs": 2, "hold": 1, "final_learning_rate": None}


def make_pair_trainer(pair):
    fields = get_settings_class(pair["algo"], pair["model"]).model_fields
    settings = {name: value for name, value in SMALL.items() if name in fields}
    settings |= {"frames": 1536, "num_envs": 4, "batch_frames": 64, "gamma": 0.5, "threads": 1}
    settings["learning_rate"] = 0.3 if pair["model"] in ("table", "tiles") else 0.02
    return make_trainer(env="user_models:SignTask", eval_episodes=0, **settings | pair)


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: "-".join(map(str, pair.values())))
def test_pair_learns_masked_task_and_resumes_exactly(pair, tmp_path):
    uninterrupted, path = make_pair_trainer(pair), tmp_path / "state.safetensors"
    for _ in uninterrupted.run():
        if uninterrupted.progress.frames >= 1280 and not path.exists():
            checkpoint.write_checkpoint(path, "run", uninterrupted.state_dict())
    actions = uninterrupted.agent.act([[-1.5], [-0.5], [0.5], [1.5]], [[True, True, False]] * 4)
    assert actions.tolist() == [0, 0, 1, 1]

    resumed = make_pair_trainer(pair)
    resumed.load_state_dict(checkpoint.read_checkpoint(path, "run"))
    assert resumed.progress.frames < 1536
    for _ in resumed.run():
        pass
    models = uninterrupted.agent.model, resumed.agent.model
    assert are_tensors_equal(*(model.state_dict() for model in models))
