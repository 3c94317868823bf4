"""The checkpoint names that depended on the order in which the legacy trainer built its graph."""

from collections import Counter


def numbered(name: str, index: int) -> str:
    """TensorFlow 1's way to make a name unique: `dense`, `dense_1`, `dense_2`, ..."""
    return f"{name}_{index}" if index else name


class LegacyNames:
    """Hands out names in order, so build in the legacy order: reward signals, cloning, the trainer's own."""

    def __init__(self, trainer: str) -> None:
        self.scope = "optimizer//" if trainer == "ppo" else ""
        """Starts the name of every layer and Adam slot that is not the policy's. Its slash is doubled."""
        self._scalar_scope = "optimizer/" if trainer == "ppo" else ""
        self._used: Counter[str] = Counter()

    def next_scalar(self, name: str) -> str:
        """The next `Variable`, `beta1_power` or `beta2_power`."""
        self._used[name] += 1
        return self._scalar_scope + numbered(name, self._used[name] - 1)
