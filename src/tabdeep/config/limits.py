"""The maximum input sizes. Each is checked before anything of that size is allocated."""

import math

from tabdeep.errors import InputError

MAX_NUM_ENVS = 65_536
MAX_GYMNASIUM_NUM_ENVS = 8_192
MAX_BATCH_FRAMES = 4_194_304
MAX_BUDGET = 10**13
MAX_EPISODE_STEPS = 10_000_000
MAX_EVALUATION_EPISODES = 10_000_000
MAX_OBSERVATION_SIZE = 4_096
MAX_ACTIONS = 65_536
MAX_TABLE_ENTRIES = 50_000_000
MAX_REPLAY_FRAMES = 20_000_000
MAX_NETWORK_WIDTH = 8_192
MAX_NETWORK_DEPTH = 32
MAX_NETWORK_PARAMETERS = 50_000_000
MAX_GRID_SIZE = 256
MAX_GOALS = 64
MAX_THREADS = 256
MAX_BUFFER_BYTES = 4 * 2**30
MAX_CONFIG_BYTES = 256 * 2**10
MAX_CONFIG_ALIASES = 32


def check_limit(quantity: str, size: int, limit: int, advice: str) -> None:
    """Raise InputError, naming `quantity` and ending in `advice`, if `size` exceeds `limit`."""
    if size > limit:
        # A product over thousands of dimensions has thousands of digits.
        amount = f"{size:,}" if size < 10**18 else f"about 10^{math.log10(size):.0f}"
        raise InputError(f"{quantity} would be {amount}, and the limit is {limit:,}. {advice}")
