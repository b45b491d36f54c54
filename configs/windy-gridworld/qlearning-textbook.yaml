# Sutton and Barto's example 6.5, with a step limit too high to matter.
episodes: 170
max_steps: 1_000_000
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.5
epsilon: 0.1
