from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import blackjack as reference_module
from helpers import make_test_task
from task_helpers import play_episodes, start_envs

from tabdeep.envs.blackjack import DECK, HIT, STICK
from tabdeep.evaluation.optimal_return import compute_optimal_return
from tabdeep.jit import get_cached_kernel
from tabdeep.streams import randint


@pytest.mark.parametrize(("sab", "natural"), list(product([False, True], repeat=2)))
def test_episodes_match_gymnasium_on_same_cards(sab, natural, monkeypatch):
    env_kwargs, rng = {"sab": sab, "natural": natural}, np.random.default_rng(0)
    envs, batch = start_envs(make_test_task("Blackjack-v1", env_kwargs=env_kwargs), 1)
    reference = gymnasium.make("Blackjack-v1", **env_kwargs).unwrapped
    reference.reset(seed=0)

    def draw_card(_=None):
        return DECK[get_cached_kernel(randint)(rng_state, len(DECK))]

    monkeypatch.setattr(reference_module, "draw_card", draw_card)
    rewards = set()
    for _ in range(1500):
        rng_state = envs.rng_states[0].copy()
        envs.reset(envs.active)
        reference.dealer, reference.player = [draw_card()], [draw_card(), draw_card()]
        terminated = False
        while not terminated:
            batch.action[:] = action = HIT if rng.random() < 0.4 else STICK
            if action == STICK:
                reference.dealer.append(draw_card())  # the face-down card
            envs.step(batch, 0)
            observation, reward, terminated, _, _ = reference.step(action)
            assert batch.next_observation[0, 0].tolist() == list(observation)
            assert (batch.reward.item(), batch.terminated.item()) == (reward, terminated)
            rewards.add(reward)
    assert rewards == {-1, 0, 1} | ({1.5} if natural and not sab else set())


def play_book_policy(observations):
    """The optimal policy of Sutton and Barto's figure 5.2."""
    total, dealer_card, usable_ace = observations.T
    hard_limit = np.select([(dealer_card == 1) | (dealer_card > 6), dealer_card < 4], [17, 13], 12)
    soft_limit = np.where((dealer_card == 1) | (dealer_card > 8), 19, 18)
    return total < np.where(usable_ace, soft_limit, hard_limit)


@pytest.mark.parametrize("env_kwargs", [{}, {"sab": False, "natural": True}])
def test_optimum_equals_return_of_book_policy(env_kwargs):
    task, count = make_test_task("Blackjack-v1", env_kwargs=env_kwargs), 1_000_000
    returns, _, _ = play_episodes(task, play_book_policy, count)
    optimum = compute_optimal_return(task, task.max_steps)
    assert optimum == (pytest.approx(returns.mean(), abs=3 / count**0.5), "exact")
