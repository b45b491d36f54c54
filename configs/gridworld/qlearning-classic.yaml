# The original study's Q-learning. Its updates are applied in batches of 256 frames.
episodes: 3_000
num_envs: 16
batch_frames: 256
gamma: 0.99
learning_rate: 0.1
final_epsilon: 0.05
epsilon_decay: 0.998
eval_episodes: 10_000
