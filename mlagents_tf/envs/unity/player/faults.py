"""Ways in which a player goes wrong, on request."""

import argparse
import logging
import math
import os
import signal
import sys
import time

from mlagents_tf.envs.unity.wire.messages import Message, Observation

_FAULTS = ("hang", "crash", "quit", "nan_obs", "nan_reward", "resize_obs")
_ACCESS_VIOLATION = 0xC0000005 - 2**32

logger = logging.getLogger(__name__)


class Faults:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._due = {name: at for name in _FAULTS if (at := getattr(options, f"{name}_after")) is not None}

    def strike(self, steps: int, step: Message) -> bool:
        """Cause those that are due, changing `step` before it is sent. False if the player is to quit."""
        for name in [name for name, at in self._due.items() if steps >= at]:
            del self._due[name]
            if not self._claim():
                continue
            logger.info("Fault after %d steps: %s.", steps, name)
            if name == "quit":
                return False
            self._cause(name, step.behaviors[0].agents.items[-1])
        return True

    def _claim(self) -> bool:
        """With --fault-once, only the first of all players to come here has the fault."""
        try:
            if self._options.fault_once is not None:
                self._options.fault_once.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def _cause(self, name: str, info: Message) -> None:
        if name == "hang":
            time.sleep(self._options.hang_seconds)
        elif name == "crash":
            _crash()
        elif name == "nan_reward":
            info.reward = math.nan
        else:
            _spoil_observation(info, resize=name == "resize_obs")


def _crash() -> None:
    if sys.platform == "win32":
        os.kill(os.getpid(), _ACCESS_VIOLATION)  # There the number becomes the exit status.
    else:
        os.kill(os.getpid(), signal.SIGKILL)


def _spoil_observation(info: Message, resize: bool) -> None:
    for index, blob in enumerate(info.observations):
        observation = Observation.FromString(blob)
        if resize and len(observation.shape) == 1:
            observation.shape[0] += 1
            observation.floats.items.append(0)
        elif not resize and observation.floats.items:
            observation.floats.items[0] = math.nan
        else:
            continue
        info.observations[index] = observation.SerializeToString()
        return
    logger.warning("This task has no observation that the fault applies to.")
