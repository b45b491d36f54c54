import sys
from pathlib import Path

import pytest
from helpers import make_small_settings, make_trainer, run_python

from tabdeep import InputError, checkpoint
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.models import QTable, TableShape

WIDE_TASK = "--env mock_envs:AnySpace-v0 --env-kwargs {'space':'wide'}"
OVERSIZED_COMMANDS = {
    "train --num-envs 1e7": "num_envs",
    "train --env MountainCar-v0 --env-backend gymnasium --num-envs 6e4": "num_envs on a Gymnasium",
    "train --algo qlearning --env mountaincar --bins 1e5": "table's cells",
    "train --algo dqn --replay-size 1e10": "replay_size",
    f"train --algo dqn {WIDE_TASK} --replay-size 2e7": "replay",
    "train --width 8000 --depth 30 --minibatch-size 8": "network's weights",
    "train --grid-size 1e5": "grid_size",
    "train --grid-size 256 --obstacles 60000 --num-envs 65536": "bytes of the environments",
    "train --batch-frames 1e9": "batch_frames",
    "train --config /dev/zero": "over the limit",
    "evaluate --checkpoint table": "table's cells",
    "evaluate --checkpoint network": "network's weights",
}
MEMORY_LIMIT_SCRIPT = """
import resource, sys
from pathlib import Path
import tabdeep.api.evaluate, tabdeep.api.train
from tabdeep.cli import main

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
print([main(line.split()) for line in sys.argv[1:]])
"""


def write_oversized_checkpoint(name, algo, shape):
    make_trainer(**make_small_settings(algo, env="mountaincar")).agent.save(Path(name))
    content = checkpoint.read_checkpoint(Path(name), "agent")
    checkpoint.write_checkpoint(Path(name), "agent", content | {"shape": content["shape"] | shape})


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_oversized_input_is_refused_before_allocation():
    write_oversized_checkpoint("table", "qlearning", {"bins": 100_000})
    write_oversized_checkpoint("network", "dqn", {"width": 8000, "depth": 30})
    result = run_python("-c", MEMORY_LIMIT_SCRIPT, *OVERSIZED_COMMANDS)
    assert result.stdout.strip() == str([2] * len(OVERSIZED_COMMANDS)), result.stderr
    for line, cause in zip(result.stderr.splitlines(), OVERSIZED_COMMANDS.values(), strict=True):
        assert cause in line
    assert not Path("runs").exists()


def test_table_on_many_dimensions_gets_short_size_error():
    dimensions = [Dimension(name=f"x{index}", kind="real", low=0, high=1) for index in range(4000)]
    with pytest.raises(InputError, match=r"^The table's cells .{20,40} about 10\^5204, .{,90}$"):
        QTable(Spaces.flat(dimensions, actions=2), TableShape(bins=20))
