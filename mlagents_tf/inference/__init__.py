"""Deciding with a trained policy, in TensorFlow or as an ONNX model."""
