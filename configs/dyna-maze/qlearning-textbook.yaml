# Sutton and Barto's example 8.1, with a step limit too high to matter. They use --gamma 0.95.
episodes: 50
max_steps: 1_000_000
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.1
epsilon: 0.1
