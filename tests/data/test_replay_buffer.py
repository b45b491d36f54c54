import torch
from helpers import make_small_settings
from tensordict import TensorDict

from tabdeep.config import load_settings
from tabdeep.data.replay_buffer import NStepReplayBuffer
from tabdeep.envs.spaces import Dimension, Spaces

SPACES = Spaces.flat([Dimension(name="step", kind="integer", low=0, high=4)], actions=5)


def make_masked_batch(steps):
    """Step i has only action i legal, and step 1 is truncated."""
    steps, masks = torch.tensor([steps]), torch.eye(5, dtype=torch.bool)
    next_columns = {
        "observation": steps[..., None] + 1.0,
        "action_mask": masks[steps + 1],
        "reward": torch.ones(*steps.shape, 1),
        "done": steps[..., None] == 1,
        "terminated": steps[..., None] < 0,
    }
    columns = {"observation": steps[..., None].float(), "action_mask": masks[steps]}
    return TensorDict(columns | {"action": steps, "next": next_columns}, steps.shape)


def test_n_step_sample_has_the_masks_of_its_first_and_last_state_after_a_restore():
    settings = load_settings(make_small_settings("dqn", n_step=2))
    spaces = Spaces(**SPACES.model_dump() | {"masked": True})
    saved, restored = (NStepReplayBuffer(settings, spaces) for _ in range(2))
    saved.add(make_masked_batch([0, 1, 2]))
    restored.load_state_dict(saved.state_dict())
    restored.add(make_masked_batch([3]))
    sample = restored.sample(64)
    legal = [sample[key].nonzero()[:, 1] for key in ("action_mask", ("next", "action_mask"))]
    rows = torch.stack([sample["action"], *legal], 1).unique(dim=0)
    assert rows.tolist() == [[0, 0, 2], [1, 1, 2], [2, 2, 4]]
