"""The files of the PyTorch build of ML-Agents, read without PyTorch."""
