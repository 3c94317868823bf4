"""The run folder: its layout and lock, and saving and pruning in it."""
