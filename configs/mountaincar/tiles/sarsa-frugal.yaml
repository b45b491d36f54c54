# For few frames.
# The initial values of 0 are optimistic, which is all the exploration.
frames: 30_000
num_envs: 1
batch_frames: 1
bins: [10, 8]
tilings: 32
gamma: 0.99
trace_decay: 0.85
learning_rate: 1.0
epsilon: 0.0
eval_episodes: 1_000
