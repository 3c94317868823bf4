"""Environment parameters, as each player must be told them."""

from collections.abc import Mapping
from dataclasses import replace

from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Sampler
from mlagents_tf.envs.unity.wire.side_channels import write_parameters
from mlagents_tf.envs.unity.wire.versions import Protocol


class Parameters:
    """Keeps them all, since a restarted player knows none. For players that cannot sample, draws here."""

    def __init__(self, seed: int) -> None:
        self._rng = generator(seed, "unity parameters")
        self._samplers: dict[str, Sampler] = {}
        self._drawn: dict[str, Sampler] = {}

    @property
    def keys(self) -> list[str]:
        return list(self._samplers)

    def update(self, samplers: Mapping[str, Sampler]) -> None:
        self._samplers.update(samplers)
        for key, sampler in samplers.items():
            self._drawn[key] = Sampler("constant", (sampler.draw(self._rng),))

    def redraw(self) -> list[str]:
        """Draw anew for players that cannot. Returns the keys that are random."""
        random = {key: sampler for key, sampler in self._samplers.items() if sampler.kind != "constant"}
        self.update(random)
        return list(random)

    def records(self, keys: list[str], protocol: Protocol, player: int) -> bytes:
        """Side channel data. Each player that samples gets seeds of its own."""
        source = self._samplers if protocol.has_samplers else self._drawn
        return write_parameters(
            protocol, {key: replace(source[key], seed=source[key].seed + player) for key in keys}
        )
