# The two actions of A differ by a tenth of the rewards' standard deviation.
frames: 204_800
num_envs: 16
batch_frames: 64
gamma: 1.0
learning_rate: 0.02
final_learning_rate: 0.0
learning_rate_power: 2
epsilon: 0.5
eval_episodes: 10_000
