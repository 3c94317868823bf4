"""The files of the TensorFlow trainers, ML-Agents 0.10 to 0.23."""
