"""The console output of a run, and the experiment trackers W&B and TensorBoard."""
