# For few frames. The best trial of
#   tabdeep tune --env mountaincar --algo dqn --frames 1e5 --trials 60 --seeds 3 \
#     --num-envs 16 --eval-episodes 500 --warmup-frames 1000
frames: 100_000
num_envs: 16
batch_frames: 64
learning_rate: 0.000931
final_learning_rate: 0.0
reward_scale: 0.02
epsilon: 0.035
final_epsilon: 0.00445
epsilon_fraction: 0.547
hold: 32
width: 128
depth: 3
updates: 4
replay_size: 150_000
target_every: 512
n_step: 4
loss: squared
eval_episodes: 1_000
