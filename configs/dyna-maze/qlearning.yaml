frames: 204_800
num_envs: 16
batch_frames: 64
gamma: 0.95
learning_rate: 0.5
final_learning_rate: 0.0
final_epsilon: 0.1
