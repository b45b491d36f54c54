# Where does a table lose? With random goals it must visit every pair of cell and goal, while a
# network can generalise. The budget is the same for every grid.
env: gridworld
frames: 1_000_000
methods:
  qlearning: {}
  # A table's frames are cheap: this many take about as long as a network's run with random goals.
  qlearning-32M: {algo: qlearning, frames: 32_000_000}
  dqn: {}
  ppo: {}
seeds: [100, 101, 102]  # the presets were tuned on seeds below 100
eval_episodes: 1_000
curve_episodes: 50
figures: false
panels:
  random goals, 10 x 10: {random_goals: true, grid_size: 10}
  random goals, 20 x 20: {random_goals: true, grid_size: 20}
  # In 32 million frames, the table would visit more states than it can hold.
  random goals, 40 x 40: {random_goals: true, grid_size: 40, algo: [qlearning, dqn, ppo]}
  trained with 5 obstacles:
    obstacles: 5
    transfer:
      15 obstacles: {obstacles: 15}
      30 obstacles: {obstacles: 30}
