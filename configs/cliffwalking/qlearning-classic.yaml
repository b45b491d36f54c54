# The usual course exercise. Its updates are applied in batches of 64 frames.
episodes: 10_000
max_steps: 50
num_envs: 16
batch_frames: 64
initial_spread: 1.0
gamma: 0.95
learning_rate: 0.1
final_epsilon: 0.01
epsilon_decay: 0.999
