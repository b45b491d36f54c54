# For a task with no preset of its own.
frames: 2_048_000
num_envs: 32
batch_frames: 128
normalize_rewards: true
gamma: 0.99
learning_rate: 0.1
final_learning_rate: 0.0
entropy: 0.02
final_entropy: 0.0
eval_episodes: 1_000
curve_episodes: 20
