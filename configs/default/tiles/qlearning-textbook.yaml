# One environment, an update every step, zero initial values, and constant α and ε.
episodes: 500
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.1
epsilon: 0.1
