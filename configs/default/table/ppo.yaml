# For a task with no preset of its own.
frames: 2_048_000
num_envs: 32
batch_frames: 512
normalize_rewards: true
gamma: 0.99
learning_rate: 0.3
final_learning_rate: 0.0
epochs: 2
minibatch_size: 256
gae_lambda: 0.8
entropy: 0.05
final_entropy: 0.0
eval_episodes: 1_000
curve_episodes: 20
