"""ONNX files: running them, and reading the TensorFlow family's policies from them."""
