"""Multi-run experiments: comparing methods and tuning them. Only worker processes import torch."""
