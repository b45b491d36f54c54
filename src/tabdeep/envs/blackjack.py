"""Blackjack-v1: example 5.1 of Sutton and Barto (2018), with an infinite deck.

The agent observes its sum, the dealer's face-up card, and whether it has a usable ace, which is
one that counts 11. The actions are 0 stick and 1 hit. The cards are independent, so the dealer's
second card is drawn only once the player sticks.
"""

from collections import Counter
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tabdeep.envs.compiled import RenderState
from tabdeep.envs.compiled_gymnasium import CompiledGymnasiumTask
from tabdeep.envs.policy_grid import Annotation, PlotLayout, PolicyGrid
from tabdeep.envs.transition_model import Outcome, TransitionModel, build_transition_model
from tabdeep.jit import compiled
from tabdeep.streams import randint

DECK = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10)
ACE, MAX_SUM, DEALER_MIN_SUM = 1, 21, 17
STICK, HIT = range(2)

# The first three are the observation. A natural is a sum of 21 from the first two cards.
PLAYER_SUM, DEALER_CARD, USABLE_ACE, NATURAL = range(4)


class Payout(NamedTuple):
    natural_beats_21: bool  # whether the player's natural beats a dealer's 21 of more cards
    natural_reward: float  # for winning with a natural


@compiled
def reset(state: np.ndarray, payout: Payout, rng_state: np.ndarray) -> None:
    state[DEALER_CARD] = _draw_card(rng_state)
    total, usable_ace = _add_card(0, False, _draw_card(rng_state))
    state[PLAYER_SUM], state[USABLE_ACE] = _add_card(total, usable_ace, _draw_card(rng_state))
    state[NATURAL] = state[PLAYER_SUM] == MAX_SUM


@compiled
def step(
    state: np.ndarray, action: int, payout: Payout, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    if action == HIT:
        hand = _add_card(state[PLAYER_SUM], state[USABLE_ACE] > 0, _draw_card(rng_state))
        state[PLAYER_SUM], state[USABLE_ACE] = hand
        state[NATURAL] = False
        is_bust = state[PLAYER_SUM] > MAX_SUM
        return -1.0 if is_bust else 0.0, is_bust, 0

    total, usable_ace = _add_card(0, False, state[DEALER_CARD])
    card_count = 1
    while total < DEALER_MIN_SUM:
        total, usable_ace = _add_card(total, usable_ace, _draw_card(rng_state))
        card_count += 1
    return (
        _compute_reward(payout, state[PLAYER_SUM], state[NATURAL] > 0, total, card_count),
        True,
        0,
    )


@compiled
def observe(state: np.ndarray, payout: Payout, observation: np.ndarray) -> None:
    for index in range(NATURAL):
        observation[index] = state[index]


@compiled
def _draw_card(rng_state: np.ndarray) -> int:
    return DECK[randint(rng_state, len(DECK))]


@compiled
def _add_card(total: int, usable_ace: bool, card: int) -> tuple[int, bool]:
    """Return the hand's new sum, and whether it has a usable ace."""
    hard_total = total + card - (10 if usable_ace else 0)
    usable_ace = (usable_ace or card == ACE) and hard_total + 10 <= MAX_SUM
    return hard_total + (10 if usable_ace else 0), usable_ace


@compiled
def _compute_reward(
    payout: Payout, player_sum: int, is_natural: bool, dealer_sum: int, dealer_card_count: int
) -> float:
    wins_tie = is_natural and payout.natural_beats_21 and dealer_card_count > 2
    if dealer_sum > MAX_SUM or player_sum > dealer_sum or wins_tie:
        return payout.natural_reward if is_natural else 1.0
    return 0.0 if player_sum == dealer_sum else -1.0


def _build_model(payout: Payout) -> TransitionModel:
    """Enumerate the cards that `reset` and `step` sample."""
    add_card, compute_reward = _add_card.py_func, _compute_reward.py_func  # type: ignore[attr-defined]
    cards = {card: count / len(DECK) for card, count in Counter(DECK).items()}
    states = list(product(range(MAX_SUM + 1), cards, (False, True), (False, True)))
    indices = {state: index for index, state in enumerate(states)}

    @cache
    def get_dealer_results(total: int, usable_ace: bool, card_count: int) -> Counter:
        """The distribution of the dealer's final sum and card count, capped at 22 and 3."""
        if total >= DEALER_MIN_SUM:
            return Counter({(min(total, MAX_SUM + 1), card_count): 1.0})
        results: Counter = Counter()
        for card, probability in cards.items():
            rest = get_dealer_results(*add_card(total, usable_ace, card), min(card_count + 1, 3))
            results.update({result: probability * value for result, value in rest.items()})
        return results

    def list_outcomes(index: int, action: int) -> list[Outcome]:
        total, dealer_card, usable_ace, is_natural = states[index]
        if action == STICK:
            results = get_dealer_results(*add_card(0, False, dealer_card), 1)
            return [
                Outcome(
                    probability, index, compute_reward(payout, total, is_natural, *result), True
                )
                for result, probability in results.items()
            ]
        hands = [(add_card(total, usable_ace, card), value) for card, value in cards.items()]
        return [
            Outcome(probability, index, -1.0, True)
            if new_total > MAX_SUM
            else Outcome(probability, indices[new_total, dealer_card, new_ace, False], 0.0, False)
            for (new_total, new_ace), probability in hands
        ]

    start = np.zeros(len(states))
    for dealer_card, first, second in product(DECK, repeat=3):
        total, usable_ace = add_card(*add_card(0, False, first), second)
        start[indices[total, dealer_card, usable_ace, total == MAX_SUM]] += len(DECK) ** -3
    return build_transition_model(start, 2, list_outcomes)


class Blackjack(CompiledGymnasiumTask):
    blank_state = np.zeros(4, np.int64)
    action_names = ("stick", "hit")
    reports_success = False

    def read_layout(self, env: Any) -> Payout:
        return Payout(bool(env.sab), 1.5 if env.natural and not env.sab else 1.0)

    def get_transition_model(self) -> TransitionModel:
        return _build_model(self.layout)

    def draw(self, render_state: RenderState) -> np.ndarray:
        total, dealer_card, usable_ace, _ = render_state.state.tolist()
        return self.draw_with_gymnasium(
            player=[ACE, total - 11] if usable_ace else [total],
            dealer=[dealer_card],
            dealer_top_card_value_str={ACE: "A", 10: "K"}.get(dealer_card, str(dealer_card)),
        )

    def make_policy_grid(self) -> PolicyGrid:
        """The two panels of the book's figure 5.2, below a row for their titles."""
        observations = np.full((11, 21, 3), np.nan)
        for left, usable_ace in ((0, True), (11, False)):
            panel = list(product(range(MAX_SUM, 11, -1), range(1, 11), [usable_ace]))
            observations[1:, left : left + 10] = np.reshape(panel, (10, 10, 3))
        axis_options = {
            "xlabel": "dealer's card",
            "xticks": [0, 3, 6, 9, 11, 14, 17, 20],
            "xticklabels": ["A", "4", "7", "10"] * 2,
            "ylabel": "player's sum",
            "yticks": [1, 4, 7, 10],
            "yticklabels": ["21", "18", "15", "12"],
        }
        titles = [Annotation(4.5, 0, "usable ace"), Annotation(15.5, 0, "no usable ace")]
        layout = PlotLayout((7, 3.7), "Greedy actions.", None, axis_options, titles)
        return PolicyGrid(observations, layout)
