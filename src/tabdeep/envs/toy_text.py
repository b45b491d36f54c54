"""CliffWalking, FrozenLake and Taxi, sampled from the models that Gymnasium publishes as `P`."""

from typing import Any

import numpy as np

from tabdeep.envs.compiled import RenderState
from tabdeep.envs.compiled_gymnasium import CompiledGymnasiumTask
from tabdeep.envs.finite_mdp import FiniteMDPTask
from tabdeep.envs.gymnasium_adapter import GymnasiumTask
from tabdeep.envs.policy_grid import Annotation, Panel, PolicyGrid, arrange_panels
from tabdeep.envs.transition_model import Outcome, TransitionModel, build_transition_model


class ToyTextTask(CompiledGymnasiumTask, FiniteMDPTask):
    def read_layout(self, env: Any) -> TransitionModel:
        def list_outcomes(state: int, action: int) -> list[Outcome]:
            return [
                Outcome(probability, next_state, reward, terminated, is_success(reward, terminated))
                for probability, next_state, reward, terminated in env.P[state][action]
            ]

        def is_success(reward: float, terminated: bool) -> bool:
            return bool(self.source.is_success(reward, terminated, {}))

        return build_transition_model(env.initial_state_distrib, self.spaces.actions, list_outcomes)

    def draw(self, render_state: RenderState) -> np.ndarray:
        state, last_action = int(render_state.state[0]), render_state.last_action
        return self.draw_with_gymnasium(s=state, lastaction=last_action)


class CliffWalking(ToyTextTask):
    action_names = ("up", "right", "down", "left")

    def make_policy_grid(self) -> PolicyGrid:
        states = np.arange(48.0).reshape(4, 12, 1)
        states[3, 1:] = np.nan  # the agent never acts from the cliff or the goal
        labels = [Annotation(5.5, 3, "the cliff"), Annotation(11, 3, "goal")]
        subtitle = "Greedy moves. The start is at the bottom left."
        return arrange_panels([Panel(states, annotations=labels)], subtitle)


class TimeLimitedCliffWalking(CliffWalking):
    """CliffWalking-v1 with a step limit, which it lacks."""

    def __init__(self, env_kwargs: dict[str, Any]) -> None:
        super().__init__(GymnasiumTask("cliffwalking", env_kwargs))
        self.max_steps, self.has_step_limit = 200, True


class FrozenLake(ToyTextTask):
    action_names = ("left", "down", "right", "up")

    def make_policy_grid(self) -> PolicyGrid:
        tiles = self.make_gymnasium_env().get_wrapper_attr("desc")
        states = np.arange(tiles.size, dtype=float).reshape(*tiles.shape, 1)
        states[(tiles == b"H") | (tiles == b"G")] = np.nan
        labels = [Annotation(column, row, "★") for row, column in np.argwhere(tiles == b"G")]
        return arrange_panels([Panel(states, annotations=labels)], "Greedy moves. Holes are white.")


class Taxi(ToyTextTask):
    action_names = ("down", "up", "right", "left", "pick up", "drop off")

    def make_policy_grid(self) -> PolicyGrid:
        """One panel for each pair of passenger location and destination."""
        states = np.arange(500.0).reshape(5, 5, 5, 4, 1)  # row, column, passenger, destination
        locations = ("R", "G", "Y", "B", "in taxi")
        panels = [
            Panel(states[:, :, source, target], f"{locations[source]} to {locations[target]}")
            for source, target in np.ndindex(5, 4)
            if source != target
        ]
        return arrange_panels(
            panels, "Greedy actions, by the passenger's location and destination."
        )
