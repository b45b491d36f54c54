"""Converting the settings that format 1 stored, so that a stored run keeps its behaviour."""

from collections.abc import Mapping
from typing import Any

from tabdeep.config.settings import WANDB_PROJECT_PATTERN

# Format 1 stepped these through Gymnasium, whose random streams differ from the compiled tasks'.
FORMAT_1_GYMNASIUM_ENVS = ("CartPole-v1", "Acrobot-v1", "Blackjack-v1")


def migrate_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Add the settings that `stored` lacks and whose default would change its behaviour.

    Args:
        stored: All the settings of a run, from config.yaml, a checkpoint or a study. Those of
            the current format are returned unchanged.
    """
    format_1_values = {
        "action_mask": "off",
        "probe_steps": 0,
        "env_backend": "gymnasium" if stored.get("env") in FORMAT_1_GYMNASIUM_ENVS else "auto",
    }
    values = dict(stored) | {
        key: item for key, item in format_1_values.items() if key not in stored
    }
    # Format 1 accepted project names that W&B rejects.
    if not WANDB_PROJECT_PATTERN.fullmatch(str(values.get("wandb_project"))):
        values.pop("wandb_project", None)
    return values
