"""Renaming, deleting and opening files that another program may hold open.

Windows refuses all three while a virus scanner, an editor or TensorBoard has the file, and so does a Windows
drive under WSL. Most such programs let go within moments.
"""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import tenacity

from mlagents_tf.core.errors import InputError

Result = TypeVar("Result")

PATIENCE_SECONDS = 5.0
_REASON = "Another program holds it open, or it is read-only"

_still_held: set[Path] = set()
"""Those that outlasted one wait get a single try from then on, so that an editor does not slow every save."""


class HeldError(PermissionError):
    """The file was still held after the wait."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EACCES, _REASON, str(path))


def is_the_cause(error: BaseException | None) -> bool:
    """Whether a held file led to `error`, which may have been raised in its place."""
    return error is not None and (isinstance(error, HeldError) or is_the_cause(error.__cause__))


def patiently(action: Callable[[], Result], path: Path, rights: tuple[Path, int]) -> Result:
    """Repeat `action` while `path` is held, and in the end raise HeldError.

    `rights` is what `action` needs, as `os.access` takes it. Without them a refusal is raised at once.
    """

    def is_held(error: BaseException) -> bool:
        return isinstance(error, PermissionError) and os.access(*rights)

    try:
        result = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_held),
            wait=tenacity.wait_exponential(multiplier=0.01, max=0.2),
            stop=tenacity.stop_after_delay(0 if path in _still_held else PATIENCE_SECONDS),
        )(action)
    except tenacity.RetryError as error:
        _still_held.add(path)
        raise HeldError(path) from error.last_attempt.exception()
    _still_held.discard(path)
    return result


def replace(source: Path, target: Path) -> None:
    """Windows does not tell which of the two is held. If `target` exists, it is the one to be named."""
    suspect = target if target.exists() else source
    patiently(partial(source.replace, target), suspect, (target.parent, os.W_OK))


def remove(path: Path) -> None:
    """A file, which need not exist."""
    patiently(partial(path.unlink, missing_ok=True), path, (path.parent, os.W_OK))


def remove_unless_held(path: Path) -> None:
    """For a file that does no harm until a later call removes it."""
    with suppress(HeldError):
        remove(path)


def open_binary(path: Path, mode: str = "rb") -> BinaryIO:
    rights = os.R_OK if mode == "rb" else os.W_OK
    return cast(BinaryIO, patiently(partial(path.open, mode), path, (path, rights)))


def require_readable(path: Path) -> None:
    """Before a library opens it, which would report a held file as a damaged one. It need not exist."""
    if path.is_file():
        open_binary(path).close()


def require_removable(paths: Iterable[Path]) -> None:
    """For --force, which deletes all or nothing. Giving a file its own name needs the right to delete it."""
    try:
        for path in filter(Path.is_file, paths):
            replace(path, path)
    except HeldError as error:
        raise InputError(
            f"Could not delete {error.filename}, and so deleted nothing. {_REASON}. "
            "Close that program, such as TensorBoard or an editor, or pass another --run-id."
        ) from error
