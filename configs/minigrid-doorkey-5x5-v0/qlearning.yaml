# The partial view merges states. With a longer horizon, the greedy policy loops among them.
frames: 256_000
num_envs: 32
batch_frames: 32
gamma: 0.9
learning_rate: 1.0
final_learning_rate: 0.0
learning_rate_power: 2.0
final_epsilon: 0.2
epsilon_fraction: 0.3
eval_episodes: 100
curve_episodes: 2
