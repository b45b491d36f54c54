# For a task with no preset of its own.
frames: 512_000
num_envs: 32
batch_frames: 256
gamma: 0.99
learning_rate: 0.3
final_learning_rate: 0.0
final_epsilon: 0.1
epsilon_fraction: 0.5
updates: 4
replay_size: 200_000
target_every: 512
loss: squared
eval_episodes: 1_000
curve_episodes: 20
