# Does the table fall behind as the grid grows? Tuned presets grow with it, alike for all.
env: gridworld
algo: [qlearning, dqn, ppo]
seeds: [100, 101, 102]  # the presets were tuned on seeds below 100
eval_episodes: 2_000
curve_episodes: 100
panels:
  10 x 10: {grid_size: 10}
  20 x 20: {grid_size: 20}
  40 x 40: {grid_size: 40}
