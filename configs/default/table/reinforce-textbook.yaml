# One environment, an update for every step, zero initial values, and a constant α.
episodes: 1_000
num_envs: 1
batch_frames: 1
gamma: 1.0
learning_rate: 0.01
entropy: 0.0
