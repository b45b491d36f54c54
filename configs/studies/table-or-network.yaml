# The main question: each method with its tuned preset and that preset's budget.
env: [gridworld, mountaincar]
algo: [qlearning, dqn, ppo]
seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]  # the presets were tuned on seeds below 100
target: {gridworld: 400, mountaincar: -110}
