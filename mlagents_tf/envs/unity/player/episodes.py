"""The player's own record of finished episodes, which scores every trainer alike."""

import csv
import time
from pathlib import Path

from mlagents_tf.core.names import as_cell

COLUMNS = ("steps", "seconds", "unix_time", "behavior", "return", "length", "ending", "bad_actions")


class EpisodeLog:
    """Appends, so that a restarted player adds to its predecessor's rows."""

    def __init__(self, path: Path) -> None:
        self.steps = 0
        """Decisions sent so far, over all agents."""
        self._started = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a", encoding="utf-8", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")
        if not self._file.tell():
            self._writer.writerow(COLUMNS)

    def add(self, behavior: str, total: float, length: int, ending: str, bad_actions: int) -> None:
        times = f"{time.monotonic() - self._started:.4f}", f"{time.time():.4f}"
        self._writer.writerow(
            (self.steps, *times, as_cell(behavior), f"{total:.7g}", length, ending, bad_actions)
        )

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()
