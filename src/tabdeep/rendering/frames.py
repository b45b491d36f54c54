"""A frame is an RGB array, indexed by row, column and colour. Pygame's surfaces go by column."""

import numpy as np
import pygame

TEXT_COLOR, BACKGROUND_COLOR = "#22272e", "#ffffff"
CAPTION_HEIGHT = 36
MIN_WIDTH = 400  # for the caption to fit
MAX_SCALED_HEIGHT = 800


def to_surface(frame: np.ndarray) -> pygame.Surface:
    return pygame.image.frombytes(frame.tobytes(), (frame.shape[1], frame.shape[0]), "RGB")


def to_frame(surface: pygame.Surface) -> np.ndarray:
    pixels = np.frombuffer(bytearray(pygame.image.tobytes(surface, "RGB")), np.uint8)
    return pixels.reshape(surface.height, surface.width, 3)


def render_text(text: str, height: int, color: str) -> pygame.Surface:
    # The font is not cached, because closing a Gymnasium environment shuts all of pygame down.
    pygame.font.init()
    return pygame.font.Font(None, height).render(text, True, color)


def add_caption(frame: np.ndarray, caption: str) -> np.ndarray:
    """Return `frame`, enlarged if it is small, above a line of text."""
    scale = min(MIN_WIDTH / frame.shape[1], MAX_SCALED_HEIGHT / frame.shape[0])
    image = pygame.transform.scale_by(to_surface(frame), max(scale, 1))
    surface = pygame.Surface((max(image.width, MIN_WIDTH), image.height + CAPTION_HEIGHT))
    surface.fill(TEXT_COLOR)
    surface.blit(image)
    text = render_text(caption, 22, BACKGROUND_COLOR)
    surface.blit(text, text.get_rect(midleft=(12, image.height + CAPTION_HEIGHT // 2)))
    return to_frame(surface)


def format_status(steps: int, total_reward: float) -> str:
    return f"step {steps:,}    return {total_reward:,.6g}"
