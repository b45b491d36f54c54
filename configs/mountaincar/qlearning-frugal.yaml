# For few frames. The best trial of
#   tabdeep tune --env mountaincar --algo qlearning --frames 1e5 --trials 60 --seeds 3 \
#     --num-envs 16 --eval-episodes 500
frames: 100_000
num_envs: 16
batch_frames: 128
gamma: 0.95
learning_rate: 0.517
final_learning_rate: 0.0
epsilon: 0.0435
final_epsilon: 0.00412
epsilon_fraction: 0.352
hold: 32
bins: 12
eval_episodes: 1_000
