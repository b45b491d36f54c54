"""Stable-Baselines3 with its networks on the GPU."""

import sys
from functools import partial

import torch
from sb3_baseline import train_dqn, train_ppo
from timing import time_baseline

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("There is no GPU, and Stable-Baselines3 would use the CPU without saying so.")
    time_baseline(
        __doc__, ppo=partial(train_ppo, device="cuda"), dqn=partial(train_dqn, device="cuda")
    )
