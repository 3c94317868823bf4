"""The files of a run that are written again and again under one name, such as `checkpoint` and the model.

While another program holds one, its new content waits beside it as `NAME.pending-N.ENDING`. The highest N is
always the newest, and the next write that succeeds clears them all.
"""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from mlagents_tf.core import held
from mlagents_tf.core.errors import MlAgentsError
from mlagents_tf.core.files import write_text

logger = logging.getLogger(__name__)


def _pending(path: Path) -> dict[int, Path]:
    """By number, the oldest first."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.pending-([1-9][0-9]*){re.escape(path.suffix)}")
    matches = (pattern.fullmatch(each.name) for each in path.parent.glob("*.pending-*"))
    return dict(sorted((int(match[1]), path.with_name(match[0])) for match in matches if match))


def versions(path: Path) -> list[Path]:
    """`path` and what waits to replace it, the oldest first."""
    return [path, *_pending(path).values()]


def newest(path: Path) -> Path:
    """The file to read in place of `path`."""
    return versions(path)[-1]


def rewrite(path: Path, write: Callable[[Path], object]) -> Path:
    """Call `write`, which is atomic, on `path` or on a pending name. Returns where the content now is."""
    waiting = _pending(path)
    if not waiting:
        try:
            write(path)
            return path
        except (MlAgentsError, OSError) as error:
            if not held.is_the_cause(error):
                raise
    latest = path.with_stem(f"{path.stem}.pending-{max(waiting, default=0) + 1}")
    write(latest)
    try:
        for older in waiting.values():
            held.remove(older)
        held.replace(latest, path)
    except held.HeldError as error:
        if not waiting:
            logger.warning("%s: %s. Its new content is in %s.", path, error.strerror, latest.name)
        return latest
    return path


def rewrite_text(path: Path, text: str) -> None:
    rewrite(path, lambda target: write_text(target, text))
