# Sutton and Barto's example 6.6. Q-learning learns the shortest path, along the edge, and falls off
# it while exploring. SARSA and Expected SARSA learn a safer path, and so earn more in training.
env: cliffwalking
algo: [qlearning, sarsa, expected-sarsa]
preset: textbook
seeds: 30
eval_episodes: 1  # the task is deterministic
target: -17
figures: false
