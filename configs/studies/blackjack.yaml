# Sutton and Barto's sections 5.3 and 5.4: Blackjack by on-policy Monte Carlo control. Each run's
# policy.png shows the learnt policy.
env: Blackjack-v1
algo: monte-carlo
preset: textbook
episodes: 500_000
epsilon: 0.1
learning_rate: [0.01, 0.1]
seeds: 5
# An episode's return has a standard deviation near 1, and policies differ by about 0.01.
eval_episodes: 200_000
curve_episodes: 20_000
