"""Which form of model a package needs for a given network."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.export.unity.packages import (
    BARRACUDA,
    BARRACUDA_FROM_2,
    BEFORE_2,
    FROM_2,
    SENTIS,
    find_package,
    loads_only_nn,
    version_number,
)

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    version: int
    """The model's `version_number`."""
    packages: tuple[str, ...]
    """The packages on which the checker must pass it."""

    @property
    def is_for_barracuda(self) -> bool:
        """And not for Sentis too."""
        return set(self.packages) <= set(BARRACUDA)


class _Need(NamedTuple):
    """Something in a network that older packages cannot run."""

    first: tuple[int, int]
    """The first package that can."""
    what: str
    why: str
    otherwise: str = ""
    """Another remedy than a newer package."""


def _has_buffer_sensor(spec: PolicySpec) -> bool:
    return bool(spec.behavior.shapes("entities"))


def _needs(spec: PolicySpec) -> Iterator[_Need]:
    """The latest first."""
    behavior = spec.behavior
    if spec.memory_size and spec.cell == "gru":
        why = "before 2.0, Unity feeds memories back only to an LSTM node"
        yield _Need((2, 0), "a GRU policy", why, ", or train with `cell: lstm`")
    if _has_buffer_sensor(spec):
        yield _Need((1, 8), "a policy with a buffer sensor", "those came with 1.8")
    has_goal = any(sensor.is_goal for sensor in behavior.sensors)
    if has_goal and spec.family == "torch" and spec.goal_conditioning == "hyper":
        why = "its Barracuda cannot multiply two computed matrices"
        yield _Need((1, 8), "a goal's hypernetwork", why, ", or train with `goal_conditioning_type: none`")
    if behavior.continuous and behavior.branches:
        yield _Need((1, 7), "a policy with both continuous and discrete actions", "they came with 1.7")


def target_for(spec: PolicySpec, unity: str) -> Target:
    """Raises InputError, with the nearest thing that works, if package `unity` cannot run the network."""
    package, need = find_package(unity).name, next(_needs(spec), None)
    if need and version_number(unity) < need.first:
        raise InputError(
            f"Package {unity} cannot run {need.what}: {need.why}. Upgrade the package and export with "
            f"--unity {need.first[0]}.{need.first[1]} or later{need.otherwise}."
        )
    if package in BEFORE_2:
        return Target(2, (package,) if need else BEFORE_2)
    if _has_buffer_sensor(spec):
        return Target(3, SENTIS if package in SENTIS else BARRACUDA_FROM_2)
    return Target(3, FROM_2)


def default_target(spec: PolicySpec, announced: str | None, *, warn: bool) -> Target:
    """For the package that the player announced. Or else for 2.0 and later; with a buffer sensor, 3.0."""
    fallback = "3.0" if _has_buffer_sensor(spec) else "2.0"
    if announced and not loads_only_nn(announced):
        try:
            return target_for(spec, announced)
        except InputError as error:
            if warn:
                logger.warning(
                    "Exporting for packages %s and later, not for the player's. %s", fallback, error
                )
    elif warn and _has_buffer_sensor(spec):
        logger.warning(
            "Exporting for packages 3.0 and later. With a buffer sensor, earlier ones need a file of their "
            "own: export with --unity and the package's version."
        )
    return target_for(spec, fallback)
