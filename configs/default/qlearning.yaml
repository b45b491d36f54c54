# For a task with no preset of its own. The other one-step table algorithms use it too.
frames: 704_000
num_envs: 8
batch_frames: 32
gamma: 0.995
# Large steps propagate values across a maze, and the many small ones at the end average out noise.
learning_rate: 1.0
final_learning_rate: 0.0
learning_rate_power: 2.0
final_epsilon: 0.2
epsilon_fraction: 0.3
eval_episodes: 1_000
curve_episodes: 20
