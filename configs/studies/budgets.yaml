# Who needs fewer frames? A separate run at each budget, with presets that had equal tuning.
env: [gridworld, mountaincar]
algo: [qlearning, dqn, ppo]
preset: frugal
frames: [1e4, 3e4, 1e5, 3e5, 1e6]
seeds: 5  # the frugal presets were tuned on seeds from 1,000,000,000
target: {gridworld: 380, mountaincar: -130}
