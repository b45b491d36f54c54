# How fine must a table be on a continuous task? The networks, which need no bins, run once.
env: mountaincar
algo: [qlearning, dqn, ppo]
bins: [10, 20, 40, 80, 160]
seeds: [100, 101, 102, 103, 104]  # the presets were tuned on seeds below 100
target: -110
