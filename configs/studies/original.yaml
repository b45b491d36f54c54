# The study that GridWorld comes from, saiga006/GridWorld-RL: as it was run, then on equal terms.
env: gridworld
preset: classic
target: 380
panels:
  # One seed and 100 episodes. PPO gets 42 times the frames, and is scored while it still samples.
  as it was run:
    seeds: 1
    eval_episodes: 100
    methods:
      qlearning: {}
      ppo: {sample: true}
  # Both get the table's frames, and both get PPO's. Both are scored greedily on the same episodes.
  on equal terms:
    seeds: 3
    algo: [qlearning, ppo]
    frames: [152_000, 6_400_000]
