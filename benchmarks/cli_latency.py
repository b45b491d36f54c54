"""Seconds and peak memory of commands with other settings than the presets, one run each."""

import os
import shlex
import sys
import tempfile

from processes import print_table, run_child

TABLE, NETWORK = "train --algo qlearning", "train --algo ppo"
CAR_DQN = "train --algo dqn --env mountaincar"
# In this order: the first compiles, and later ones use the runs of earlier ones.
COMMANDS = {
    "PPO, first run after installing": f"{NETWORK} --num-envs 16",
    "the same again": f"{NETWORK} --num-envs 16 --out {{directory}}/ppo",
    "help": "train --help",
    "PPO, 1 environment": f"{NETWORK} --num-envs 1",
    "PPO, 4,096 environments": f"{NETWORK} --num-envs 4096",
    "PPO, one thread": f"{NETWORK} --threads 1",
    "PPO, W&B offline": f"{NETWORK} --wandb offline",
    "PPO, ten times the frames": f"{NETWORK} --frames 3_072_000",
    "table, first run": TABLE,
    "table": TABLE,
    "table, ten times the frames": f"{TABLE} --frames 81_920_000",
    "table, 1 environment": f"{TABLE} --num-envs 1",
    "table, 65,536 environments": f"{TABLE} --num-envs 65536",
    "table, 40 x 40, same frames": f"{TABLE} --grid-size 40 --frames 8_192_000",
    "PPO, 40 x 40, same frames": f"{NETWORK} --grid-size 40 --frames 307_200",
    "MountainCar DQN, first run": CAR_DQN,
    "MountainCar DQN": f"{CAR_DQN} --out {{directory}}/dqn",
    "  double, dueling and soft": f"{CAR_DQN} --double --dueling --target-tau 0.5",
    "  1 environment, a tenth of the frames": f"{CAR_DQN} --num-envs 1 --frames 81_920",
    "  resuming it when finished": "train --resume {directory}/dqn",
    "evaluating 10,000 episodes": "evaluate --checkpoint {directory}/ppo",
    "evaluating 100,000 episodes": "evaluate --checkpoint {directory}/ppo --episodes 1e5",
    "the same on MountainCar": "evaluate --checkpoint {directory}/dqn --episodes 1e5",
    "video of 3 episodes": "evaluate --checkpoint {directory}/ppo --video {directory}/ppo.mp4",
}


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        os.environ["NUMBA_CACHE_DIR"] = f"{directory}/cache"
        for index, (name, command) in enumerate(COMMANDS.items()):
            arguments = shlex.split(command.format(directory=shlex.quote(directory)))
            if arguments[0] == "train" and not {"--out", "--resume"} & set(arguments):
                arguments += ["--out", f"{directory}/{index}"]
            result = run_child(sys.executable, "-m", "tabdeep", *arguments)
            rows.append([name, f"{result.seconds:.1f}", f"{result.peak_megabytes:.0f}"])
    print_table("Whole commands", ["Case", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
