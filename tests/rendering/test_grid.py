import gymnasium
import numpy as np
import pygame
import pytest

from tabdeep import InputError
from tabdeep.rendering import grid
from tabdeep.rendering.frames import CAPTION_HEIGHT, add_caption, to_frame

GRIDWORLD = "tabdeep/GridWorld-v0"


def get_color(frame, row, column):
    """`row` and `column` are in cells of a 10 x 10 grid."""
    return pygame.Color(*frame[int(row * 48), int(column * 48)].tolist())


def test_frame_shows_agent_goals_obstacles_and_sensors():
    is_wall = np.zeros((10, 10), bool)
    is_wall[0, 9] = True
    renderer = grid.GridRenderer(is_wall, [(2, 2), (5, 5), (8, 2)])
    frame = renderer.draw((3, 6), goal_index=1, sensors=[0, 1, 0, 0], obstacles=[(3, 7)])
    expected = {
        (0.5, 9.5): grid.WALL,
        (3.5, 6.5): grid.AGENT,
        (3.5, 7.5): grid.OBSTACLE,
        (3.5, 6.89): grid.SENSOR_ON,
        (3.11, 6.5): grid.SENSOR_OFF,
        (2.2, 2.2): grid.VISITED_GOAL,
        (5.2, 5.2): grid.CURRENT_GOAL,
        (8.2, 2.2): grid.LATER_GOAL,
    }
    for position, color in expected.items():
        assert get_color(frame, *position) == pygame.Color(color), position


def test_add_caption_enlarges_narrow_frame():
    frame = add_caption(np.zeros((6, 8, 3), np.uint8), "step 1")
    assert frame.shape == (300 + CAPTION_HEIGHT, 400, 3)
    tall_frame = add_caption(np.zeros((200, 2, 3), np.uint8), "step 1")
    assert tall_frame.shape == (800 + CAPTION_HEIGHT, 400, 3)


@pytest.mark.parametrize("grid_size", [10, 40, 256])
def test_rgb_array_changes_with_step(grid_size):
    with gymnasium.make(GRIDWORLD, render_mode="rgb_array", grid_size=grid_size) as env:
        env.reset(seed=0)
        before = env.render()
        env.step(1)
        after = env.render()
    assert before.dtype == np.uint8 and before.shape == after.shape
    assert (before[:-CAPTION_HEIGHT] != after[:-CAPTION_HEIGHT]).any()
    assert (before[-CAPTION_HEIGHT:] != after[-CAPTION_HEIGHT:]).any()


def test_human_mode_matches_rgb_array_until_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    human, array = (gymnasium.make(GRIDWORLD, render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (human, array):
        env.reset(seed=3)
        env.step(2)
    assert np.array_equal(to_frame(pygame.display.get_surface()), array.render())
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        human.step(2)
    assert not pygame.display.get_init()


def test_human_mode_requires_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen,dummy")
    pygame.display.quit()
    with pytest.raises(InputError, match="rgb_array"):
        gymnasium.make(GRIDWORLD, render_mode="human")
