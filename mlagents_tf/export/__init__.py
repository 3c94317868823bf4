"""Writing a policy as an ONNX model that Unity runs, and checking it."""
