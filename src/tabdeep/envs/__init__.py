"""Tasks and their vectorised environments. Only `torchrl_env` imports torch."""
