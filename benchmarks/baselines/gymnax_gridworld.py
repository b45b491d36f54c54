"""GridWorld as a gymnax environment, so that rejax can compile it into its training loop."""

import gridworld_constants as constants
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.environments.environment import EnvParams
from workloads import GRIDWORLD

GOALS = np.array(constants.GOALS)
MOVES = np.array(constants.MOVES)


@struct.dataclass
class State(environment.EnvState):
    agent: jax.Array
    goal: jax.Array
    obstacles: jax.Array


def is_in(cells: jax.Array, others: jax.Array) -> jax.Array:
    return (cells[..., None, :] == others).all(-1).any(-1)


def clip_to_grid(cells: jax.Array) -> jax.Array:
    return cells.clip(0, constants.SIZE - 1)


def move_obstacles(key: jax.Array, obstacles: jax.Array) -> jax.Array:
    moves = jax.random.choice(key, jnp.array(constants.OBSTACLE_MOVES), (constants.OBSTACLES,))
    moved = clip_to_grid(obstacles + moves)
    return jnp.where(is_in(moved, GOALS)[:, None], obstacles, moved)


def sample_obstacles(key: jax.Array) -> jax.Array:
    """Distinct cells by Floyd's method, as gymnax resets at every step and a shuffle is slow."""
    cells = len(constants.OBSTACLE_STARTS)
    upper_bounds = np.arange(cells - constants.OBSTACLES, cells)
    chosen_indices = jax.random.randint(key, upper_bounds.shape, 0, upper_bounds + 1)
    for index in range(1, constants.OBSTACLES):
        taken = (chosen_indices[:index] == chosen_indices[index]).any()
        chosen_indices = chosen_indices.at[index].set(
            jnp.where(taken, upper_bounds[index], chosen_indices[index])
        )
    return jnp.array(constants.OBSTACLE_STARTS)[chosen_indices]


class GridWorld(environment.Environment):
    @property
    def default_params(self) -> EnvParams:
        return EnvParams(max_steps_in_episode=constants.STEP_LIMIT)

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[jax.Array, State]:
        state = State(0, jnp.array(constants.START), jnp.array(0), sample_obstacles(key))
        return self.get_obs(state), state

    def step_env(self, key: jax.Array, state: State, action: jax.Array, params: EnvParams) -> tuple:
        target = clip_to_grid(state.agent + jnp.asarray(MOVES)[action])
        blocked = is_in(target, state.obstacles)
        agent = jnp.where(blocked, state.agent, target)
        reached = (agent == jnp.asarray(GOALS)[state.goal]).all()
        state = State(
            state.time + 1, agent, state.goal + reached, move_obstacles(key, state.obstacles)
        )
        finished = state.goal == len(GOALS)
        reward = jnp.where(blocked, constants.CONTACT_REWARD, constants.STEP_REWARD)
        reward = jnp.where(
            reached, constants.GOAL_REWARD + constants.FINISH_BONUS * finished, reward
        )
        reward += constants.CONTACT_REWARD * is_in(agent, state.obstacles)
        done = finished | (state.time >= params.max_steps_in_episode)
        return self.get_obs(state), state, reward, done, {}

    def get_obs(self, state: State) -> jax.Array:
        around = state.agent + MOVES
        sensors = (around != clip_to_grid(around)).any(-1) | is_in(around, state.obstacles)
        return jnp.concatenate([state.agent, state.goal[None], sensors]).astype(jnp.float32)

    def action_space(self, params: EnvParams) -> spaces.Discrete:
        return spaces.Discrete(GRIDWORLD.actions)

    def observation_space(self, params: EnvParams) -> spaces.Box:
        return spaces.Box(0, constants.SIZE - 1, (GRIDWORLD.inputs,), jnp.float32)
