"""What changes a scene during a run: curricula, samplers and self-play."""
