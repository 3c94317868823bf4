"""Samplers as up to ML-Agents 0.17, from which the trainer draws one value for the whole scene."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlagents_tf.config.parameters import SamplerSettings, sampler_type
from mlagents_tf.core.types import Sampler, State


class Resampler:
    """Draws the same values as 0.15.1, where all samplers share a seed, so parameters are correlated."""

    def __init__(self, run_seed: int) -> None:
        self._run_seed = run_seed
        self._generators: dict[str, np.random.RandomState] = {}
        self.values: dict[str, float] = {}

    def refresh(self, samplers: Mapping[str, SamplerSettings], *, redraw: bool) -> None:
        """Hold a value for each of `samplers` that has a resampling interval."""
        self.values = {
            name: self._draw(name, sampler) if redraw or name not in self.values else self.values[name]
            for name, sampler in samplers.items()
            if sampler.resampling_interval
        }

    def _draw(self, name: str, sampler: SamplerSettings) -> float:
        if name not in self._generators:
            seed = self._run_seed if sampler.seed < 0 else sampler.seed
            self._generators[name] = np.random.RandomState(seed % 2**32)
        generator: Any = self._generators[name]
        kind = sampler_type(sampler)
        if kind == "uniform":  # Sampler.draw would first spend a number on choosing the only range.
            return float(generator.uniform(*sampler.values))
        return Sampler(kind, sampler.values).draw(generator)

    def state(self) -> State:
        generators = {name: each.get_state(legacy=False) for name, each in self._generators.items()}
        return {"drawn": dict(self.values), "generators": generators}

    def load_state(self, state: State) -> None:
        for name, generator_state in state["generators"].items():
            self._generators.setdefault(name, np.random.RandomState(0)).set_state(generator_state)
        self.values = dict(state["drawn"])
