frames: 8_192_000
num_envs: 256
batch_frames: 16_384
# A short horizon keeps the noise of far-off collisions out of the targets.
gamma: 0.78
learning_rate: 0.2
final_learning_rate: 0.0
final_epsilon: 0.4
epsilon_fraction: 0.3
eval_episodes: 10_000
curve_episodes: 500
