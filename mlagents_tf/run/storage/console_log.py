"""`run_logs/console.log`: what every launch of a run has said."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlagents_tf.core.errors import describe_error
from mlagents_tf.run.storage.folder import RunFolder

FILE_NAME = "console.log"


class _Handler(logging.Handler):
    """Holds its lines until the launch has begun, since one that is refused leaves the folder as it was."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._folder, self._lines = folder, list[str]()

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record) + "\n")
        self.flush()

    def flush(self) -> None:
        if self._folder.has_begun:
            path = self._folder.logs / FILE_NAME
            with suppress(OSError), path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                lines, self._lines = self._lines, []  # While the file is held, they wait.
                file.writelines(lines)


@contextmanager
def console_log(folder: RunFolder) -> Iterator[None]:
    """Copies the package's messages, at the level that its logger has, and the error that ends the launch."""
    logger, handler = logging.getLogger("mlagents_tf"), _Handler(folder)
    # Python prints warnings only while a logger has no handler at all.
    fallback = [] if logger.hasHandlers() or not logging.lastResort else [logging.lastResort]
    for each in (handler, *fallback):
        logger.addHandler(each)
    try:
        yield
    except Exception as error:
        handler.handle(logging.makeLogRecord({"levelname": "ERROR", "msg": describe_error(error)}))
        raise
    finally:
        for each in (handler, *fallback):
            logger.removeHandler(each)
        handler.flush()
