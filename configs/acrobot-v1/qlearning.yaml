frames: 1_000_000
num_envs: 32
batch_frames: 512
# The cosine and sine of each joint's angle, then the two angular velocities.
ranges: [null, null, null, null, [-6.0, 6.0], [-12.0, 12.0]]
bins: [3, 4, 3, 4, 8, 8]
gamma: 0.99
learning_rate: 0.4
final_learning_rate: 0.0
epsilon: 0.3
final_epsilon: 0.0
curve_episodes: 20
