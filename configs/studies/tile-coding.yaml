# Sutton and Barto's sections 10.1, 10.2 and 12.7: semi-gradient SARSA on tile-coded MountainCar.
env: mountaincar
model: tiles
preset: textbook
tilings: 8
bins: 8
episodes: 500
learning_rate: 0.5  # each of the 8 active weights moves by an eighth of this
epsilon: 0.0  # the initial values of 0 are optimistic, which is enough to explore
methods:
  one-step sarsa: {algo: sarsa}
  8-step sarsa: {algo: sarsa, n_step: 8, learning_rate: 0.3}
  sarsa(0.9): {algo: sarsa, trace_decay: 0.9}
seeds: 20
eval_episodes: 100
curve_episodes: 10
figures: false
