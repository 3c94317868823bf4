"""One wait for the sockets of all players, on the thread that trains."""

import os
import selectors
import threading
import time

_POLL_SECONDS = 0.003
_MOST_SKIPPED_POLLS = 256
_AWAY_SECONDS = 0.1


class EventLoop:
    """A key of `selector` holds its handler, which takes the events. Hold `lock` to touch any socket.

    While the trainer is busy, a thread handles them now and then: a player gives up if its handshake
    or its ping goes unanswered.
    """

    def __init__(self, polls: bool = False) -> None:
        """With `polls`, a wait first spins for up to 3 ms, since a core that has slept is slow to resume."""
        self.selector = selectors.DefaultSelector()
        self.lock = threading.RLock()
        self._polls = polls and hasattr(os, "sched_yield")
        self._backoff = self._skips_left = 0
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
        """Each poll in vain doubles the number that are skipped, so a slow player wastes little time."""
        if not self._polls or self._skips_left:
            self._skips_left = max(self._skips_left - 1, 0)
            return []
        deadline = time.perf_counter() + _POLL_SECONDS
        while not (ready := self.selector.select(0)) and time.perf_counter() < deadline:
            os.sched_yield()
        missed = time.perf_counter() >= deadline
        self._backoff = self._skips_left = min(2 * self._backoff + 1, _MOST_SKIPPED_POLLS) if missed else 0
        return ready

    def _handle_while_away(self) -> None:
        while not self._closed.wait(_AWAY_SECONDS):
            if time.monotonic() - self._last_handled > _AWAY_SECONDS and self.lock.acquire(blocking=False):
                try:
                    self.handle_next(0)
                finally:
                    self.lock.release()
