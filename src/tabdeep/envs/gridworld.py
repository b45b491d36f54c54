"""GridWorld: visit the goals in order, among obstacles that move at random.

The agent observes its row, its column, its goal index, and whether a wall or an obstacle is
adjacent above, to the right, below and to the left. With random goals, it also observes the
current goal's row and column. The episode terminates at the last goal.
"""

import math
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tabdeep.config.env_specs import GRIDWORLD_ID
from tabdeep.envs import policy_grid
from tabdeep.envs.compiled import CompiledTask, RenderState
from tabdeep.envs.grid import ACTION_NAMES, MOVES, Cell, compute_path_metrics, make_grid_spaces
from tabdeep.envs.gridworld_layout import compute_distances, find_blocked_moves, make_grid_layout
from tabdeep.envs.policy_grid import Annotation, Panel, PolicyGrid
from tabdeep.envs.task import COLLISION, SUCCESS
from tabdeep.errors import InputError
from tabdeep.jit import compiled
from tabdeep.streams import randint

STEP_REWARD = -1.0
COLLISION_REWARD = -10.0
GOAL_REWARD = 100.0
FINISH_BONUS = 50.0

# Defaults scale from the 10 x 10 task, with its 5 obstacles, 200 steps and shortest path of 29.
CELLS_PER_OBSTACLE, STEPS_PER_SIDE, STEPS_PER_PATH_STEP = 20, 20, 7
MAX_CELLS_FOR_ALL_DISTANCES = 2_500

# A state is the agent's cell and goal index, each obstacle's cell, and each random goal's cell.
ROW, COLUMN, GOAL, FIRST_OBSTACLE = range(4)


class Layout(NamedTuple):
    start: Cell
    goals: np.ndarray  # [goal_count, 2]; with random goals, only the count is used
    first_random_goal: int  # an index into the state, or its length if the goals are fixed
    is_reserved: np.ndarray  # [rows, columns]: a wall, the start or a fixed goal
    hits_wall: np.ndarray  # [rows, columns, moves]
    hits_wall_or_goal: np.ndarray  # [rows, columns, moves], for the fixed goals


@compiled
def reset(state: np.ndarray, layout: Layout, rng_state: np.ndarray) -> None:
    state[ROW], state[COLUMN] = layout.start
    state[GOAL] = 0
    # Obstacles and random goals get distinct cells, by rejection sampling.
    height, width = layout.is_reserved.shape
    end = FIRST_OBSTACLE
    while end < len(state):
        row, column = randint(rng_state, height), randint(rng_state, width)
        if not (
            layout.is_reserved[row, column] or _contains(state[FIRST_OBSTACLE:end], row, column)
        ):
            state[end], state[end + 1] = row, column
            end += 2


@compiled
def step(
    state: np.ndarray, action: int, layout: Layout, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    obstacles = state[FIRST_OBSTACLE : layout.first_random_goal]
    reward, events = STEP_REWARD, 0
    row, column = _move(state[ROW], state[COLUMN], action, layout.hits_wall)
    if _contains(obstacles, row, column):
        reward, events = COLLISION_REWARD, COLLISION
    else:
        state[ROW], state[COLUMN] = row, column

    goal_row, goal_column = _get_goal(state, layout, state[GOAL])
    if (state[ROW] == goal_row) & (state[COLUMN] == goal_column):
        reward = GOAL_REWARD
        state[GOAL] += 1
    finished = state[GOAL] == len(layout.goals)
    if finished:
        reward, events = reward + FINISH_BONUS, events | SUCCESS

    _move_obstacles(obstacles, state[layout.first_random_goal :], layout, rng_state)
    if _contains(obstacles, state[ROW], state[COLUMN]):
        reward, events = reward + COLLISION_REWARD, events | COLLISION
    return reward, finished, events


@compiled
def observe(state: np.ndarray, layout: Layout, observation: np.ndarray) -> None:
    row, column = state[ROW], state[COLUMN]
    observation[0], observation[1], observation[2] = row, column, state[GOAL]
    walls = layout.hits_wall[row, column]
    up, right, down, left = walls[0], walls[1], walls[2], walls[3]
    rows, columns = _split_cells(state[FIRST_OBSTACLE : layout.first_random_goal])
    for index in range(len(rows)):
        row_offset, column_offset = rows[index] - row, columns[index] - column
        up |= (row_offset == -1) & (column_offset == 0)
        right |= (row_offset == 0) & (column_offset == 1)
        down |= (row_offset == 1) & (column_offset == 0)
        left |= (row_offset == 0) & (column_offset == -1)
    observation[3], observation[4], observation[5], observation[6] = up, right, down, left
    if layout.first_random_goal < len(state):
        goal_index = min(state[GOAL], len(layout.goals) - 1)
        observation[7], observation[8] = _get_goal(state, layout, goal_index)


@compiled
def _get_goal(state: np.ndarray, layout: Layout, goal_index: int) -> Cell:
    if layout.first_random_goal == len(state):
        return layout.goals[goal_index, 0], layout.goals[goal_index, 1]
    index = layout.first_random_goal + 2 * goal_index
    return int(state[index]), int(state[index + 1])


@compiled
def _move_obstacles(
    obstacles: np.ndarray, random_goals: np.ndarray, layout: Layout, rng_state: np.ndarray
) -> None:
    rows, columns = _split_cells(obstacles)
    for index in range(len(rows)):
        move = randint(rng_state, len(MOVES))
        row, column = _move(rows[index], columns[index], move, layout.hits_wall_or_goal)
        if len(random_goals) == 0 or not _contains(random_goals, row, column):
            rows[index], columns[index] = row, column


@compiled
def _move(row: int, column: int, move: int, is_blocked: np.ndarray) -> Cell:
    # Unsigned indices save numba's handling of negative ones.
    distance = 1 - is_blocked[np.uint64(row), np.uint64(column), np.uint64(move)]
    return row + distance * MOVES[move, 0], column + distance * MOVES[move, 1]


@compiled
def _contains(cells: np.ndarray, row: int, column: int) -> bool:
    # `|` and `&` avoid branches, which the processor could not predict.
    found = False
    rows, columns = _split_cells(cells)
    for index in range(len(rows)):
        found |= (rows[index] == row) & (columns[index] == column)
    return found


@compiled
def _split_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cells[::2], cells[1::2]


class GridWorld(CompiledTask):
    """Unset arguments scale from the 10 x 10 task, but a `grid_map` text has no obstacles."""

    name = "gridworld"
    action_names = ACTION_NAMES
    render_fps = 6

    def __init__(
        self,
        grid_size: int | None = None,
        goals: list[Cell] | None = None,
        obstacles: int | None = None,
        grid_map: str | None = None,
        random_goals: bool = False,
    ) -> None:
        self.grid_map, self.random_goals = grid_map, random_goals
        self.is_wall, self.start, self.goals = make_grid_layout(grid_size, goals, grid_map)
        floor_count = int(np.sum(~self.is_wall))
        default_obstacles = round(floor_count / CELLS_PER_OBSTACLE) if grid_map is None else 0
        free_count = floor_count - len(self.goals) - 1
        self.obstacles = min(default_obstacles, free_count) if obstacles is None else obstacles
        if not 0 <= self.obstacles <= free_count:
            raise InputError(f"obstacles: {self.obstacles} do not fit the {free_count} free cells.")

        waypoints = np.array([self.start, *self.goals])
        self.goal_distances = compute_distances(self.is_wall, waypoints).diagonal(1).cumsum()
        self.shortest_path_length = None if random_goals else int(self.goal_distances[-1])
        self.max_steps = STEPS_PER_SIDE * max(self.is_wall.shape)
        if grid_map is not None:  # a maze's path may be far longer than its side
            self.max_steps = max(self.max_steps, STEPS_PER_PATH_STEP * int(self.goal_distances[-1]))

        self.layout = self._make_layout()
        random_goal_count = len(self.goals) if random_goals else 0
        self.blank_state = np.zeros(self.layout.first_random_goal + 2 * random_goal_count, np.int32)
        last_row, last_column = np.subtract(self.is_wall.shape, 1).tolist()
        upper_bounds = {"row": last_row, "column": last_column, "goal": len(self.goals)}
        upper_bounds |= dict.fromkeys(ACTION_NAMES, 1)
        upper_bounds |= {"goal_row": last_row, "goal_column": last_column} if random_goals else {}
        self.spaces = make_grid_spaces(upper_bounds)

    def _make_layout(self) -> Layout:
        goals, is_wall_or_goal = np.array(self.goals, np.int64), self.is_wall.copy()
        is_wall_or_goal[tuple(goals.T)] = not self.random_goals
        is_reserved = is_wall_or_goal.copy()
        is_reserved[self.start] = True
        return Layout(
            start=self.start,
            goals=goals,
            first_random_goal=FIRST_OBSTACLE + 2 * self.obstacles,
            is_reserved=is_reserved,
            hits_wall=find_blocked_moves(self.is_wall),
            hits_wall_or_goal=find_blocked_moves(is_wall_or_goal),
        )

    def make_gymnasium_env(self, render_mode: str | None = None) -> gymnasium.Env:
        spec = EnvSpec(GRIDWORLD_ID, "tabdeep.envs.gridworld_gym:GridWorldEnv")
        settings = self.get_resolved_settings() | {"random_goals": self.random_goals}
        return gymnasium.make(
            spec, render_mode=render_mode, grid_map=self.grid_map, **settings
        ).unwrapped

    def get_resolved_settings(self) -> dict[str, Any]:
        if self.grid_map is not None:
            return {"obstacles": self.obstacles}
        return {"grid_size": len(self.is_wall), "goals": self.goals, "obstacles": self.obstacles}

    def compute_metrics(self, lengths: np.ndarray, events: np.ndarray) -> dict[str, float | None]:
        collision_rate = float(np.mean((events & COLLISION) > 0))
        path_metrics = compute_path_metrics(lengths, events, self.shortest_path_length)
        return {"collision_rate": collision_rate, **path_metrics}

    def compute_return_bound(self, max_steps: int) -> float | None:
        """Return the best mean return if there were no collision."""
        distances = self.goal_distances
        if self.random_goals:
            distances = self._compute_mean_goal_distances(max_steps)
        if distances is None or not self.has_step_function(step):
            return None
        reachable_count = int(np.sum(distances <= max_steps))

        def compute_return(goal_count: int, step_count: float) -> float:
            bonus = FINISH_BONUS if goal_count == len(self.goals) else 0.0
            return goal_count * GOAL_REWARD + (step_count - goal_count) * STEP_REWARD + bonus

        # With edited rewards, the best episode may be the longest, or may skip goals.
        returns = [compute_return(count, max_steps) for count in range(reachable_count + 1)]
        if reachable_count == len(self.goals):
            returns.append(compute_return(reachable_count, float(distances[-1])))
        return max(returns)

    def _compute_mean_goal_distances(self, max_steps: int) -> Any:
        """Return the expected steps to each random goal, or None if `max_steps` may be too few."""
        cells = np.vstack([self.start, np.argwhere(~self.layout.is_reserved)])
        if len(cells) > MAX_CELLS_FOR_ALL_DISTANCES:
            return None
        distances = compute_distances(self.is_wall, cells)
        if distances.max() * len(self.goals) > max_steps:
            return None
        pair_count = max((len(cells) - 1) * (len(cells) - 2), 1)
        between_goals = distances[1:, 1:].sum() / pair_count
        return distances[0, 1:].mean() + between_goals * np.arange(len(self.goals))

    def draw(self, render_state: RenderState) -> np.ndarray:
        from tabdeep.rendering.grid import GridRenderer

        cells = render_state.state[FIRST_OBSTACLE:].reshape(-1, 2).tolist()
        obstacles, goals = cells[: self.obstacles], cells[self.obstacles :] or self.goals
        row, column, goal_index, *sensors = render_state.observation[:7].astype(int).tolist()
        collided = render_state.events & COLLISION > 0
        renderer = GridRenderer(self.is_wall, goals)
        return renderer.draw((row, column), goal_index, sensors, obstacles, collided)

    def make_policy_grid(self) -> PolicyGrid:
        """One panel for each goal, with the observations when no obstacle is adjacent."""
        panel_columns = policy_grid.count_panel_columns(len(self.goals))
        stride = math.ceil(max(self.is_wall.shape) * panel_columns / policy_grid.MAX_COLUMNS)
        rows, columns = np.indices(self.is_wall.shape, float)
        panels = []
        for index, goal in enumerate(self.goals):
            ones = np.ones((*rows.shape, 1))
            parts = [rows, columns, ones * index, self.layout.hits_wall[..., :4], ones * goal]
            observations = np.dstack(parts)[..., : len(self.spaces.dimensions)]
            observations[self.is_wall] = np.nan
            observations = observations[::stride, ::stride]
            row, column = goal[ROW] // stride, goal[COLUMN] // stride
            observations[row, column] = np.nan  # on arrival, the goal index advances
            star = Annotation(column, row, "★")
            is_wall = self.is_wall[::stride, ::stride].copy()
            is_wall[row, column] = False  # with a stride, the star may land on a wall
            panels.append(Panel(observations, f"to goal {index + 1}", [star], is_wall))
        subtitle = "Greedy moves when no obstacle is near." if self.obstacles else "Greedy moves."
        subtitle += " The goals are examples." if self.random_goals else ""
        subtitle += f" Shows 1 row and column in {stride}." if stride > 1 else ""
        return policy_grid.arrange_panels(panels, subtitle)
