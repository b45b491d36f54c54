# The original study's network, with one update for each step of 16 environments.
frames: 300_000
num_envs: 16
batch_frames: 16
width: 256
depth: 3
scale_inputs: none
gamma: 0.97
learning_rate: 5e-4
final_epsilon: 0.05
epsilon_fraction: 0.5
updates: 1
minibatch_size: 256
replay_size: 100_000
warmup_frames: 2_000
target_every: 2_000
eval_episodes: 10_000
