# Sutton and Barto's example 8.1. Without planning steps, Dyna-Q is Q-learning.
env: dyna-maze
algo: dyna-q
preset: textbook
episodes: 50
gamma: 0.95
learning_rate: 0.1
epsilon: 0.1
planning_steps: [0, 5, 50]
seeds: 30
eval_episodes: 1  # the task is deterministic
figures: false
