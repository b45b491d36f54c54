"""One run: its specification, the training loop and its output files."""
