import numpy as np
import pytest
import torch
from gymnasium import spaces

from tabdeep import InputError
from tabdeep.envs.gymnasium_spaces import convert_spaces
from tabdeep.models import QTable, TableShape
from tabdeep.policy.agent import Agent, load


def make_agent(values, observation_space=None, action_space=None, epsilon=None):
    """Its table has the row `values` for every state."""
    observation_space = observation_space or spaces.Discrete(2)
    action_space = action_space or spaces.Discrete(len(values), start=10)
    table = QTable(convert_spaces(observation_space, action_space), TableShape(bins=2))
    table.weight.data[:] = torch.tensor(values)
    return Agent(table, {"seed": 0}, epsilon)


def test_act_takes_the_best_legal_action():
    agent = make_agent([1, 3, 2])
    assert agent.get_action_values([0]).tolist() == [[1, 3, 2]]
    assert agent.act([0, 1]).tolist() == [11, 11]
    assert agent.act([0, 1], action_mask=[[1, 0, 1], [1, 0, 0]]).tolist() == [12, 10]


@pytest.mark.parametrize(
    ("observations", "action_mask", "message"),
    [
        ([0, 1], [[1, 1, 1], [0, 0, 0]], "index 1 has no legal action"),
        ([0, 1], [[1, 1, 1]], "1 action masks for 2 observations"),
        ([0], [[1, 1]], "2 values for 3 actions"),
        ([2], None, "outside its space"),
        ([[0, 1]], None, r"Pass a single one as \[observation\], or to predict"),
    ],
)
def test_act_refuses_invalid_input(observations, action_mask, message):
    with pytest.raises(InputError, match=message):
        make_agent([1, 3, 2]).act(observations, action_mask)


def test_load_refuses_a_study_directory(tmp_path):
    (tmp_path / "study.json").touch()
    with pytest.raises(InputError, match=r"is a study\. Give one of the run directories"):
        load(tmp_path)


def test_multi_discrete_action_is_decoded():
    agent = make_agent([0, 0, 0, 0, 0, 1], action_space=spaces.MultiDiscrete([2, 3]))
    assert agent.act([0]).tolist() == [[1, 2]]
    assert agent.predict(0, action_masks=[True, False, False, True, False])[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(2),
        spaces.Box(0, 1, (1,)),
        spaces.Box(0, 1, (2, 2)),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        spaces.Dict(position=spaces.Box(0, 1, (2,)), key=spaces.Discrete(2)),
    ],
    ids=str,
)
def test_predict_takes_one_observation_or_a_batch(space):
    agent, observation = make_agent([1, 3, 2], space), space.sample()
    action, state = agent.predict(observation, action_masks=[True, False, True])
    assert action == 12 and action.shape == () and state is None
    for count in (1, 2):
        assert agent.predict([observation] * count)[0].tolist() == [11] * count


@pytest.mark.parametrize(("epsilon", "expected"), [(None, [0.25, 0, 0.75]), (0.2, [0.1, 0, 0.9])])
def test_predict_samples_the_training_policy_over_legal_actions(epsilon, expected):
    agent = make_agent([0, 99, float(np.log(3))], epsilon=epsilon)
    actions, _ = agent.predict([0] * 4000, deterministic=False, action_masks=[[1, 0, 1]] * 4000)
    assert np.bincount(actions - 10) / 4000 == pytest.approx(expected, abs=0.02)
