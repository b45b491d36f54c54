# A W&B sweep: `wandb sweep THIS_FILE` prints the `wandb agent` command that runs it.
project: tabdeep
method: bayes
run_cap: 30
metric:
  name: evaluation/return_mean
  goal: maximize
# Any setting of `tabdeep train` can be a parameter.
parameters:
  algo:
    value: qlearning
  env:
    value: gridworld
  frames:
    value: 1000000
  learning_rate:
    distribution: log_uniform_values
    min: 0.01
    max: 0.5
  gamma:
    values: [0.7, 0.8, 0.9, 0.99]
  final_epsilon:
    values: [0.05, 0.2, 0.4]
command:
  - ${env}
  - ${interpreter}
  - -m
  - tabdeep
  - train
  - --wandb=online
  - ${args}
