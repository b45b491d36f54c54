# The settings of RL Baselines3 Zoo.
frames: 1_000_000
num_envs: 16
batch_frames: 256
width: 64
depth: 2
activation: tanh
initialization: orthogonal
scale_inputs: running
normalize_rewards: true
gamma: 0.99
learning_rate: 3e-4
epochs: 4
minibatch_size: 64
gae_lambda: 0.98
entropy: 0.0
max_grad_norm: 0.5
eval_episodes: 1_000
