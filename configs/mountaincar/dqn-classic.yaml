# The settings of RL Baselines3 Zoo.
frames: 120_000
# With 16 environments the policy changes at every step of an episode, and never swings up to the flag.
num_envs: 1
batch_frames: 16
width: 256
depth: 2
scale_inputs: none
gamma: 0.98
learning_rate: 4e-3
final_epsilon: 0.07
epsilon_fraction: 0.2
updates: 8
minibatch_size: 128
replay_size: 10_000
warmup_frames: 1_000
target_every: 600
eval_episodes: 1_000
