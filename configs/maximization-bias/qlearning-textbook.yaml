# Sutton and Barto's example 6.7.
episodes: 300
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.1
epsilon: 0.1
