"""Requests to stop, taken only at moments when the run can be saved whole."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class Interrupts:
    def __init__(self) -> None:
        self.requested = False
        self._waiting = False

    def request(self) -> None:
        """Also a signal's handler. It sets `requested`, and during `wait_for` raises KeyboardInterrupt."""
        self.requested = True
        if self._waiting:
            self._waiting = False
            raise KeyboardInterrupt

    def raise_if_requested(self) -> None:
        if self.requested:
            raise KeyboardInterrupt

    def wait_for(self, call: Callable[[], Result]) -> Result:
        """Run a call that may block, as on a paused editor. A signal raises KeyboardInterrupt."""
        self._waiting = True
        try:
            self.raise_if_requested()
            return call()
        finally:
            self._waiting = False
