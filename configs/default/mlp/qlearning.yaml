# For a task with no preset of its own.
frames: 512_000
num_envs: 64
batch_frames: 64
width: 128
scale_inputs: running
thermometer: true
normalize_rewards: true
gamma: 0.99
n_step: 3
learning_rate: 2e-3
final_learning_rate: 0.0
final_epsilon: 0.02
epsilon_fraction: 0.3
curve_episodes: 10
