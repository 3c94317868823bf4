"""One wait for the sockets of all players, on the thread that trains."""

import os
import selectors
import threading
import time

_POLL_SECONDS = 0.003
_LONGEST_REST = 256
_AWAY_SECONDS = 0.1


class Events:
    """A key of `selector` holds its handler, which takes the events. Hold `lock` to touch any socket.

    While the trainer is busy, a thread handles them now and then: a player gives up if its handshake
    or its ping goes unanswered.
    """

    def __init__(self, polls: bool = False) -> None:
        """With `polls`, a wait begins awake. A core that has slept is slow to wake, and slow for a while."""
        self.selector = selectors.DefaultSelector()
        self.lock = threading.RLock()
        self._polls = polls and hasattr(os, "sched_yield")
        self._rest = self._rest_left = 0
        self._last_handled = time.monotonic()
        self._closed = threading.Event()
        threading.Thread(target=self._handle_while_away, name="players", daemon=True).start()

    def handle_next(self, seconds: float) -> bool:
        """Wait for events and handle them. False if none came in time."""
        with self.lock:
            if not self.selector.get_map():
                time.sleep(seconds)  # Windows refuses to select from nothing.
                return False
            ready = (seconds > _POLL_SECONDS and self._poll()) or self.selector.select(seconds)
            for key, events in ready:
                key.data(events)
            self._last_handled = time.monotonic()
        return bool(ready)

    def close(self) -> None:
        self._closed.set()
        with self.lock:
            self.selector.close()

    def _poll(self) -> list[tuple[selectors.SelectorKey, int]]:
        """Each miss doubles the number of waits that go without, so a slow player costs next to nothing."""
        if not self._polls or self._rest_left:
            self._rest_left = max(self._rest_left - 1, 0)
            return []
        deadline = time.perf_counter() + _POLL_SECONDS
        while not (ready := self.selector.select(0)) and time.perf_counter() < deadline:
            os.sched_yield()
        missed = time.perf_counter() >= deadline
        self._rest = self._rest_left = min(2 * self._rest + 1, _LONGEST_REST) if missed else 0
        return ready

    def _handle_while_away(self) -> None:
        while not self._closed.wait(_AWAY_SECONDS):
            if time.monotonic() - self._last_handled > _AWAY_SECONDS and self.lock.acquire(blocking=False):
                try:
                    self.handle_next(0)
                finally:
                    self.lock.release()
