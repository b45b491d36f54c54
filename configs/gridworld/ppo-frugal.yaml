# For few frames. The best trial of
#   tabdeep tune --env gridworld --algo ppo --frames 5e4 --trials 60 --seeds 6 \
#     --num-envs 16 --eval-episodes 500
frames: 50_000
num_envs: 16
batch_frames: 2_048
gamma: 0.8
learning_rate: 0.00192
final_learning_rate: 0.0
reward_scale: 0.01
width: 128
depth: 3
initialization: orthogonal
max_grad_norm: 0.5
epochs: 8
gae_lambda: 0.807
clip: 0.158
entropy: 0.5
final_entropy: 0.05
eval_episodes: 10_000
curve_episodes: 500
