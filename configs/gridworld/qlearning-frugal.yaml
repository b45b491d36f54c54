# For few frames. The best trial of
#   tabdeep tune --env gridworld --algo qlearning --frames 5e4 --trials 60 --seeds 6 \
#     --num-envs 16 --eval-episodes 500
frames: 50_000
num_envs: 16
batch_frames: 64
gamma: 0.8
learning_rate: 0.921
final_learning_rate: 0.0
epsilon: 0.0382
final_epsilon: 0.486
epsilon_fraction: 0.212
eval_episodes: 10_000
curve_episodes: 500
