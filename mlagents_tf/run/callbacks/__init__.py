"""What follows a run without changing its results: summaries, progress and checkpoints."""
