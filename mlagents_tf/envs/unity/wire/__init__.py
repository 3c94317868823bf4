"""What the protocol's messages mean: bytes to arrays, and back."""
