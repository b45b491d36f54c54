# For few frames. The best trial of
#   tabdeep tune --env mountaincar --algo ppo --frames 1e5 --trials 60 --seeds 3 \
#     --num-envs 16 --eval-episodes 500
frames: 100_000
num_envs: 16
batch_frames: 2_048
learning_rate: 0.0103
final_learning_rate: 0.0
depth: 3
activation: tanh
scale_inputs: running
normalize_rewards: true
max_grad_norm: 0.5
gae_lambda: 0.872
clip: 0.167
entropy: 0.0
final_entropy: 0.0
eval_episodes: 1_000
