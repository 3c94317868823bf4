"""A training run: its loop, folder and checkpoints."""
