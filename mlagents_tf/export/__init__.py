"""The hand-off to Unity: reading old policies, writing ONNX models, and checking and playing them."""

import os

# onnxruntime reads this when it is imported, and otherwise tries to send usage reports over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
