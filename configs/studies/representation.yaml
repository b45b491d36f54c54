# Does the algorithm or the model matter more? Every pair starts from its own preset, and gets the
# same number of candidate settings.
env: [gridworld, mountaincar]
algo: [sarsa, dqn, ppo]
model: [table, tiles, mlp]
tune_trials: 3
seeds: [100, 101, 102, 103, 104]  # the presets were tuned on seeds below 100
eval_episodes: 1_000
curve_episodes: 50
figures: false
panels:
  each preset's budget: {}
  300,000 frames: {frames: 300_000}
