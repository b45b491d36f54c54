# For a task with no preset of its own. Inputs and rewards are scaled by running statistics.
frames: 358_400
num_envs: 16
batch_frames: 1_024
width: 64
depth: 2
activation: tanh
scale_inputs: running
thermometer: true
normalize_rewards: true
gamma: 0.99
learning_rate: 4e-3
final_learning_rate: 0.0
epochs: 4
minibatch_size: 256
gae_lambda: 0.7
# Normalising amplifies noise in states where all actions are equal, which ends exploration early.
normalize_advantages: false
entropy: 0.05
final_entropy: 0.0
max_grad_norm: 0.5
curve_episodes: 10
