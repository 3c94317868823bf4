"""Which form of model a package needs for a given network."""

import logging
from typing import NamedTuple

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.export.unity.packages import BEFORE_2, FROM_2, find_package

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    version: int
    """The model's `version_number`."""
    packages: tuple[str, ...]
    """The packages on which the checker must pass it."""


VERSION_3 = Target(3, FROM_2)


def target_for(spec: PolicySpec, unity: str) -> Target:
    """Raises InputError, with the nearest thing that works, if package `unity` cannot run the network."""
    package = find_package(unity).name
    if package in FROM_2:
        return VERSION_3
    if spec.memory_size and spec.cell == "gru":
        raise InputError(
            f"Package {unity} cannot run a GRU policy: before 2.0, Unity feeds memories back only to an LSTM "
            "node. Export with --unity 2.0 or later, or train with `cell: lstm`."
        )
    if not (spec.behavior.continuous and spec.behavior.branches):
        return Target(2, BEFORE_2)
    if package != "1.9":
        raise InputError(
            f"Package {unity} cannot run a policy with both continuous and discrete actions: they came "
            "with 1.7. Upgrade the package and export with --unity 1.7 or later."
        )
    return Target(2, ("1.9",))


def default_target(spec: PolicySpec, announced: str | None, *, warn: bool) -> Target:
    """For the package that the player announced, or else for 2.0 and later."""
    try:
        return target_for(spec, announced) if announced else VERSION_3
    except InputError as error:
        if warn:
            logger.warning("Exporting for packages 2.0 and later, not for the player's. %s", error)
        return VERSION_3
