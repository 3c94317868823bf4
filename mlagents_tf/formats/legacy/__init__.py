"""The files of the TensorFlow trainers, up to ML-Agents 0.23."""
