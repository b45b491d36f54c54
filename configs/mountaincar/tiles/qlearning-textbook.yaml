# Sutton and Barto's example 10.1, with a step limit too high to matter.
# The initial values of 0 are optimistic, which is all the exploration.
episodes: 500
max_steps: 1_000_000
num_envs: 1
batch_frames: 1
gamma: 1.0
bins: 8
tilings: 8
learning_rate: 0.5
epsilon: 0.0
