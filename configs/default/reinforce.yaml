# For a task with no preset of its own.
frames: 1_024_000
num_envs: 16
batch_frames: 512
activation: tanh
scale_inputs: running
thermometer: true
normalize_rewards: true
gamma: 0.99
learning_rate: 2e-3
final_learning_rate: 0.0
entropy: 0.02
final_entropy: 0.0
max_grad_norm: 0.5
curve_episodes: 10
