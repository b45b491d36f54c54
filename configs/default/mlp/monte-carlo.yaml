# For a task with no preset of its own.
frames: 1_024_000
num_envs: 32
batch_frames: 256
width: 128
scale_inputs: running
thermometer: true
normalize_rewards: true
gamma: 0.99
learning_rate: 1e-3
final_learning_rate: 0.0
final_epsilon: 0.05
epsilon_fraction: 0.5
curve_episodes: 10
