"""The loops that students write: one Python environment, a NumPy table, an update every step."""

import random
from collections import deque
from typing import Any

import numpy as np
from plain_envs import GridWorld, MountainCar, TiledMountainCar
from timing import Stopwatch, time_baseline
from workloads import GRIDWORLD, N_STEP, PLANNING_STEPS, TILINGS, TRACE_DECAY, TableWorkload


class QLearning:
    def __init__(self, values: np.ndarray, workload: TableWorkload) -> None:
        self.values, self.action_count = values, workload.task.actions
        self.gamma, self.alpha, self.epsilon = workload.gamma, workload.learning_rate, 1.0

    def begin_episode(self, state: Any) -> None:
        pass

    def select_action(self, state: Any) -> int:
        if random.random() < self.epsilon:
            return random.randrange(self.action_count)
        return int(self.get_q_values(state).argmax())

    def get_q_values(self, state: Any) -> np.ndarray:
        return self.values[state]

    def update(self, state: Any, action: int, reward: float, next_state: Any, done: bool) -> None:
        target = reward if done else reward + self.gamma * self.values[next_state].max()
        self.values[state, action] += self.alpha * (target - self.values[state, action])


class DynaQ(QLearning):
    def __init__(self, values: np.ndarray, workload: TableWorkload) -> None:
        super().__init__(values, workload)
        self.model, self.pairs = {}, []

    def update(self, state: int, action: int, *outcome: Any) -> None:
        super().update(state, action, *outcome)
        if (state, action) not in self.model:
            self.pairs.append((state, action))
        self.model[state, action] = outcome
        for pair in random.choices(self.pairs, k=PLANNING_STEPS):
            super().update(*pair, *self.model[pair])


class MonteCarlo(QLearning):
    steps = ()

    def begin_episode(self, state: int) -> None:
        episode_return = 0.0
        for visited_state, action, reward in reversed(self.steps):
            episode_return = reward + self.gamma * episode_return
            error = episode_return - self.values[visited_state, action]
            self.values[visited_state, action] += self.alpha * error
        self.steps = []

    def update(self, state: int, action: int, reward: float, next_state: int, done: bool) -> None:
        self.steps.append((state, action, reward))


class OnPolicyAgent(QLearning):
    """Draws each action once, in `compute_next_value`."""

    def begin_episode(self, state: Any) -> None:
        self.next_action = super().select_action(state)

    def select_action(self, state: Any) -> int:
        return self.next_action

    def compute_next_value(self, next_state: Any, done: bool) -> float:
        self.next_action = super().select_action(next_state)
        return 0.0 if done else self.get_q_values(next_state)[self.next_action]


class NStepSarsa(OnPolicyAgent):
    def begin_episode(self, state: int) -> None:
        super().begin_episode(state)
        self.steps = deque()

    def update(self, state: int, action: int, reward: float, next_state: int, done: bool) -> None:
        self.steps.append((state, action, reward))
        next_value = self.compute_next_value(next_state, done)
        while len(self.steps) >= (1 if done else N_STEP):
            target = next_value
            for _, _, step_reward in reversed(self.steps):
                target = step_reward + self.gamma * target
            state, action, _ = self.steps.popleft()
            self.values[state, action] += self.alpha * (target - self.values[state, action])


class SarsaLambda(OnPolicyAgent):
    active_rows = 1

    def begin_episode(self, state: Any) -> None:
        super().begin_episode(state)
        self.traces = np.zeros_like(self.values)

    def update(self, state: Any, action: int, reward: float, next_state: Any, done: bool) -> None:
        target = reward + self.gamma * self.compute_next_value(next_state, done)
        error = target - self.get_q_values(state)[action]
        self.traces[state, action] = 1
        self.values += self.alpha / self.active_rows * error * self.traces
        self.traces *= self.gamma * TRACE_DECAY


class TiledSarsaLambda(SarsaLambda):
    active_rows = TILINGS

    def get_q_values(self, state: np.ndarray) -> np.ndarray:
        return self.values[state].sum(0)


AGENTS = {
    "q-learning": QLearning,
    "dyna-q": DynaQ,
    "monte-carlo": MonteCarlo,
    "n-step-sarsa": NStepSarsa,
    "sarsa-lambda": SarsaLambda,
    "tiled-sarsa-lambda": TiledSarsaLambda,
}


def run_episodes(workload: TableWorkload, seed: int, stopwatch: Stopwatch) -> None:
    random.seed(seed)
    agent_class, frames = AGENTS[workload.rule], 0
    car_class = TiledMountainCar if agent_class is TiledSarsaLambda else MountainCar
    env = GridWorld() if workload.task == GRIDWORLD else car_class()
    shape = (env.states, workload.task.actions)
    values = np.random.default_rng(seed).random(shape) if workload.random_start else np.zeros(shape)
    agent = agent_class(values, workload)
    while stopwatch.is_running(frames):
        state = env.reset()
        agent.begin_episode(state)
        for _ in range(workload.step_limit):
            action = agent.select_action(state)
            next_state, reward, terminated = env.step(action)
            agent.update(state, action, reward, next_state, terminated)
            state, frames = next_state, frames + 1
            if terminated:
                break
        agent.epsilon = max(workload.epsilon_end, agent.epsilon * workload.epsilon_decay)


if __name__ == "__main__":
    time_baseline(__doc__, qlearning=run_episodes)
