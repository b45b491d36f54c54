"""Writes settings.md from the code: `python docs/settings_page.py`."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from tabdeep.cli.flags import group_fields_by_section
from tabdeep.config import ALGORITHM_REGISTRY, limits
from tabdeep.config.evaluation import EvaluationSettings

PAGE = Path(__file__).with_name("settings.md")
OPENING = """\
<!-- Written by settings_page.py. Change that, or the settings' own descriptions. -->
# Settings

A run's settings are layered: the preset for its task and algorithm, then `--config FILE`, then
flags. Each has one name, as a flag (`--learning-rate 3e-4`), a YAML key (`learning_rate: 3e-4`) and
a Python keyword. Hyphens and underscores are alike. An unknown or repeated key is refused.

```yaml
# mine.yaml
algo: dqn
frames: 200_000
learning_rate: 3e-4
double: true
```

```sh
tabdeep train --config mine.yaml --seed 1
tabdeep train --algo dqn --env mountaincar --help   # every setting, with this preset's values
```

| Preset | Is | Exists for |
|---|---|---|
| `tuned` | the default: a good policy in few seconds | every task |
| `frugal` | tuned for few frames | `gridworld` and `mountaincar` |
| `classic` | well-known settings, kept as they are | those two, and tables on `cliffwalking` |
| `textbook` | Sutton and Barto's example 6.6 | the tables on `cliffwalking` |

Presets are the files in [`configs/`](../configs). A task with no folder there uses `default/`, and
the other tables use `qlearning`'s files. On a grid larger than 10 × 10, `tuned` multiplies its
frames by the growth in area and its horizon by the growth in side.

A `final_*` value that comes from a lower layer never exceeds the start that you give, unless that
layer's own schedule rises. A preset's `warmup_frames` becomes a tenth of the budget if it would
leave no update. Settings that still leave none are refused.

The defaults below apply where the preset is silent.
"""
LIMITS = {
    "copies": limits.MAX_NUM_ENVS,
    "copies of a Gymnasium task": limits.MAX_GYMNASIUM_NUM_ENVS,
    "frames in a batch or a minibatch": limits.MAX_BATCH_FRAMES,
    "frames or episodes in a budget": limits.MAX_BUDGET,
    "steps in an episode": limits.MAX_EPISODE_STEPS,
    "evaluation episodes": limits.MAX_EVALUATION_EPISODES,
    "numbers in an observation": limits.MAX_OBSERVATION_SIZE,
    "actions": limits.MAX_ACTIONS,
    "table cells (states × actions)": limits.MAX_TABLE_ENTRIES,
    "frames of replay": limits.MAX_REPLAY_FRAMES,
    "network width": limits.MAX_NETWORK_WIDTH,
    "network depth": limits.MAX_NETWORK_DEPTH,
    "network weights": limits.MAX_NETWORK_PARAMETERS,
    "GridWorld's side": limits.MAX_GRID_SIZE,
    "GridWorld's goals": limits.MAX_GOALS,
    "threads": limits.MAX_THREADS,
    "bytes of any one buffer: replay, batch, copies or activations": limits.MAX_BUFFER_BYTES,
    "bytes of a settings file": limits.MAX_CONFIG_BYTES,
    "YAML aliases in it": limits.MAX_CONFIG_ALIASES,
}


def tables(classes: Iterable[type[BaseModel]]) -> Iterable[str]:
    for title, fields in group_fields_by_section(classes).items():
        yield f"### {title}\n\n| Flag | Default | Meaning |\n|---|---|---|"
        for name, field in fields.items():
            default = "" if field.default is None else json.dumps(field.default).strip('"')
            yield f"| `--{name.replace('_', '-')}` | {default} | {field.description} |"
        yield ""


def page() -> str:
    lines = [OPENING, "## train\n", *tables(each.settings for each in ALGORITHM_REGISTRY.values())]
    lines += ["## evaluate\n", *tables([EvaluationSettings])]
    lines += [
        "## Limits\n",
        "More is refused before allocating, also from a checkpoint.\n",
    ]
    lines += ["| What | At most |", "|---|---|"]
    lines += [f"| {what} | {limit:,} |" for what, limit in LIMITS.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
