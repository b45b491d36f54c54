# Sutton and Barto's example 6.7. The maximum of noisy estimates is biased upwards, so Q-learning
# prefers the worse action, left. An episode that goes left has length 2, and any other length 1.
env: maximization-bias
algo: [qlearning, double-q]
preset: textbook
episodes: 300
learning_rate: 0.1
epsilon: 0.1
seeds: 100
eval_episodes: 1_000
figures: false
