frames: 2_000_000
num_envs: 32
batch_frames: 512
# The cart's position and velocity, then the pole's angle and angular velocity.
ranges: [[-2.4, 2.4], [-2.0, 2.0], [-0.21, 0.21], [-2.0, 2.0]]
bins: [6, 6, 12, 12]
gamma: 0.99
learning_rate: 0.2
final_learning_rate: 0.0
final_epsilon: 0.1
epsilon_fraction: 0.5
curve_episodes: 20
