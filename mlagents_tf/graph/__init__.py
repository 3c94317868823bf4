"""TensorFlow building blocks that both algorithms share."""
