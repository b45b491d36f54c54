"""The time that the Gymnasium adapter and the policy add to a bare loop over environments."""

import timeit
from statistics import median

import gymnasium
from processes import print_table

from tabdeep.config import load_settings
from tabdeep.training.session import open_trainer

ROUND_COUNT = 15


def step_envs(envs: list[gymnasium.Env], actions_by_step: list[list[int]]) -> None:
    for actions in actions_by_step:
        for env, action in zip(envs, actions, strict=True):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()


def measure_overhead(env_id: str, algo: str) -> list[str]:
    """The bare loop is given its actions, so the policy's time counts against the adapter."""
    values = {"env": env_id, "algo": algo, "env_backend": "gymnasium", "batch_frames": 4_096}
    with open_trainer(load_settings(values | {"frames": 10**8})) as trainer:
        batches = iter(trainer.collector)
        envs = [gymnasium.make(env_id) for _ in range(trainer.settings.num_envs)]
        for seed, env in enumerate(envs):
            env.reset(seed=seed)
        actions = next(batches)["action"].T.tolist()
        ratios = [
            timeit.timeit(lambda: next(batches), number=1)
            / timeit.timeit(lambda: step_envs(envs, actions), number=1)
            for _ in range(ROUND_COUNT)
        ]
    return [env_id, algo, str(len(envs)), f"{median(ratios):.2f}"]


def main() -> None:
    env_ids = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Blackjack-v1")
    rows = [measure_overhead(env_id, algo) for env_id in env_ids for algo in ("qlearning", "ppo")]
    print_table("Collecting frames", ["Task", "Policy", "Environments", "Time / bare loop's"], rows)


if __name__ == "__main__":
    main()
