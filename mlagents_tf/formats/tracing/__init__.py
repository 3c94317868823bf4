"""Finds a policy of the TensorFlow family in a model file by following its wiring, not its names."""
