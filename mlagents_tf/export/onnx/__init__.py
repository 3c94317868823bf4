"""Writing a policy as ONNX, and stepping the result beside it."""
