# For few frames. The best trial of
#   tabdeep tune --env gridworld --algo dqn --frames 5e4 --trials 60 --seeds 6 \
#     --num-envs 16 --eval-episodes 500 --warmup-frames 1000
frames: 50_000
num_envs: 16
batch_frames: 64
gamma: 0.95
learning_rate: 0.0048
final_learning_rate: 0.0
reward_scale: 0.01
epsilon: 0.501
final_epsilon: 0.0159
epsilon_fraction: 0.287
hold: 8
width: 128
initialization: orthogonal
updates: 4
target_every: 128
n_step: 2
loss: squared
eval_episodes: 10_000
curve_episodes: 500
