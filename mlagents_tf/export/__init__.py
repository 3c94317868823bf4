"""The hand-off to Unity: reading old policies, writing ONNX models, and checking and playing them."""
