# The usual course exercise. Its updates are applied in batches of 256 frames.
episodes: 60_000
max_steps: 120
num_envs: 16
batch_frames: 256
bins: 20
initial_spread: 1.0
gamma: 0.95
learning_rate: 0.1
final_epsilon: 0.01
epsilon_decay: 0.9995
eval_episodes: 1_000
