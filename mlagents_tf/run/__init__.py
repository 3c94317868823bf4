"""A training run: `train`, the loop, and what it runs beside the player."""
