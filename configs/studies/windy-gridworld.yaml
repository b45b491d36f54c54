# Sutton and Barto's example 6.5, with and without eligibility traces.
env: windy-gridworld
preset: textbook
episodes: 170
learning_rate: 0.5
epsilon: 0.1
methods:
  sarsa: {}
  sarsa(0.9): {algo: sarsa, trace_decay: 0.9}
seeds: 50
# SARSA learns the values of its ε-greedy policy. The greedy one may still contain a cycle.
sample: true
eval_episodes: 100
curve_episodes: 1  # greedy, and the task is deterministic
figures: false
