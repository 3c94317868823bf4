"""The run folder: saving, pruning, resuming and warm starts."""
