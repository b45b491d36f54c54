# For few frames.
# The initial values of 0 are optimistic, which is all the exploration.
frames: 30_000
num_envs: 1
batch_frames: 1
bins: [10, 12]
tilings: 32
gamma: 1.0
trace_decay: 0.9
learning_rate: 0.6
epsilon: 0.0
eval_episodes: 1_000
