"""Ctrl-C, SIGTERM and a closed terminal, taken only at moments when the run can be saved whole."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


def _stop_signals() -> list[signal.Signals]:
    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` has it.
        signals.append(signal.SIGHUP)
    return signals


class Interrupts:
    """Inside the `with` block a signal only sets `requested`, unless it arrives during `wait_for`."""

    def __init__(self) -> None:
        self.requested = False
        self._waiting = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Python allows handlers nowhere else.
            self._previous = {each: signal.signal(each, self._handle) for each in _stop_signals()}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _handle(self, *_: object) -> None:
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
