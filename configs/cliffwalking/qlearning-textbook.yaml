# Sutton and Barto's example 6.6, with a step limit too high to matter.
episodes: 500
max_steps: 1_000_000
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.5
epsilon: 0.1
