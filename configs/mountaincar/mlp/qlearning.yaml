# Without replay, many small updates learn far better than few large ones.
frames: 3_072_000
num_envs: 64
batch_frames: 64
width: 64
depth: 2
gamma: 0.99
n_step: 8
reward_scale: 0.02
learning_rate: 2e-3
final_learning_rate: 0.0
epsilon: 0.3
final_epsilon: 0.02
epsilon_fraction: 0.4
hold: 24
eval_episodes: 1_000
