"""Drawing the grid tasks. A cell is a (row, column) pair."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pygame

from tabdeep.rendering.frames import BACKGROUND_COLOR, TEXT_COLOR, render_text, to_frame

BOARD_PIXELS, MIN_CELL_PIXELS, MAX_FONT_PIXELS = 480, 3, 40
LINE, WALL, OBSTACLE, AGENT = "#dde1e6", "#1c2128", "#57606a", "#0072b2"
VISITED_GOAL, CURRENT_GOAL, LATER_GOAL = "#a8dcc8", "#f0a500", "#fbe9b7"
COLLISION, SENSOR_ON, SENSOR_OFF = "#d55e00", "#e0242a", "#b6d7ea"
SENSOR_OFFSETS = [(0, -1), (1, 0), (0, 1), (-1, 0)]  # up, right, down and left, as (x, y)

Cell = Sequence[int]


class GridRenderer:
    def __init__(
        self,
        is_wall: np.ndarray,
        goals: Sequence[Cell] = (),
        labels: Mapping[tuple[int, int], str] | None = None,
    ) -> None:
        self.is_wall, self.goals, self.labels = is_wall, goals, labels or {}
        self.cell_pixels = max(BOARD_PIXELS // max(is_wall.shape), MIN_CELL_PIXELS)

    def draw(
        self,
        agent: Cell,
        goal_index: int = 0,
        sensors: Iterable[int] = (),
        obstacles: Iterable[Cell] = (),
        collided: bool = False,
    ) -> np.ndarray:
        """Return a frame. `sensors` has a flag for each of up, right, down and left, or none."""
        surface = self._make_background()
        colors = [*[VISITED_GOAL] * goal_index, CURRENT_GOAL, *[LATER_GOAL] * len(self.goals)]
        for index, goal in enumerate(self.goals):
            self._draw_tile(surface, goal, colors[index])
            self._draw_label(surface, goal, str(index + 1))
        for cell in obstacles:
            self._draw_tile(surface, cell, OBSTACLE)
        self._draw_agent(surface, agent, sensors, collided)
        return to_frame(surface)

    def _get_rect(self, cell: Cell) -> pygame.Rect:
        side = self.cell_pixels
        return pygame.Rect(cell[1] * side, cell[0] * side, side, side)

    def _make_background(self) -> pygame.Surface:
        height, width = (count * self.cell_pixels for count in self.is_wall.shape)
        surface = pygame.Surface((width, height))
        surface.fill(BACKGROUND_COLOR)
        for offset in range(self.cell_pixels, max(width, height), self.cell_pixels):
            pygame.draw.line(surface, LINE, (offset, 0), (offset, height))
            pygame.draw.line(surface, LINE, (0, offset), (width, offset))
        for cell in np.argwhere(self.is_wall).tolist():
            surface.fill(WALL, self._get_rect(cell))
        for label_cell, text in self.labels.items():
            self._draw_label(surface, label_cell, text)
        return surface

    def _draw_tile(self, surface: pygame.Surface, cell: Cell, color: str) -> None:
        margin = self.cell_pixels // 8
        rect = self._get_rect(cell).inflate(-margin, -margin)
        pygame.draw.rect(surface, color, rect, border_radius=margin)

    def _draw_label(self, surface: pygame.Surface, cell: Cell, text: str) -> None:
        height = min(max(self.cell_pixels * 2 // 3, 16), MAX_FONT_PIXELS)
        label = render_text(text, height, TEXT_COLOR)
        surface.blit(label, label.get_rect(center=self._get_rect(cell).center))

    def _draw_agent(
        self, surface: pygame.Surface, cell: Cell, sensors: Iterable[int], collided: bool
    ) -> None:
        center, side = pygame.Vector2(self._get_rect(cell).center), self.cell_pixels
        for offset, blocked in zip(SENSOR_OFFSETS, sensors, strict=False):
            position = center + pygame.Vector2(offset) * side * 0.39
            pygame.draw.aacircle(surface, SENSOR_ON if blocked else SENSOR_OFF, position, side / 10)
        pygame.draw.aacircle(surface, COLLISION if collided else AGENT, center, max(side * 0.27, 2))
