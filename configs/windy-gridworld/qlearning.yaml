frames: 102_400
num_envs: 16
batch_frames: 64
gamma: 0.99
learning_rate: 0.5
final_learning_rate: 0.0
epsilon: 0.2
final_epsilon: 0.0
