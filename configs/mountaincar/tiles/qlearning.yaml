# The initial values of 0 are optimistic, which is all the exploration.
frames: 1_024_000
num_envs: 16
batch_frames: 64
bins: 10
tilings: 8
gamma: 0.99
n_step: 4
learning_rate: 0.5
final_learning_rate: 0.0
epsilon: 0.0
eval_episodes: 1_000
