# For a task with no preset of its own.
frames: 1_024_000
num_envs: 32
batch_frames: 512
gamma: 0.99
learning_rate: 0.5
final_learning_rate: 0.0
final_epsilon: 0.1
epsilon_fraction: 0.5
eval_episodes: 1_000
curve_episodes: 20
