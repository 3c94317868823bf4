"""A TensorBoard event file that outlasts a full disk."""

import io
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

logger = logging.getLogger(__name__)


class EventFile:
    """A new file in `directory`. An event that cannot be written is left out, since a run is worth more."""

    def __init__(self, directory: Path) -> None:
        self._path = _new_path(directory)
        self._file = self._path.open("xb", buffering=0)
        self._size = 0
        self._has_warned = False

    def append(self, event: Event) -> None:
        event.wall_time = time.time()
        record = io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        unwritten = record.getvalue()
        try:
            self._file.seek(self._size)
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            self._size = self._file.tell()
        except OSError as error:
            with suppress(OSError):  # Half a record would hide all that follow it.
                self._file.truncate(self._size)
            if not self._has_warned:
                logger.warning("Summaries are missing from %s: %s.", self._path, error.strerror)
            self._has_warned = True

    def close(self) -> None:
        self._file.close()


def _new_path(directory: Path) -> Path:
    """TensorBoard reads files in the order of their names, so this one's is later than any there."""
    directory.mkdir(parents=True, exist_ok=True)
    stamps = [path.name.split(".")[3] for path in directory.glob("events.out.tfevents.*")]
    stamp = max([int(time.time()), *(int(stamp) + 1 for stamp in stamps if stamp.isdecimal())])
    return directory / f"events.out.tfevents.{stamp}.mlagents_tf.{os.getpid()}"
