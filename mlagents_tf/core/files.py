"""Files on disk: atomic writes, and the refusal of a Git LFS pointer that stands in for a file.

After an atomic write a reader sees the old file or the whole new one, even after a kill or a full disk.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlagents_tf.core import held
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import require_usable

PARTIAL_SUFFIX = ".partial"
_LFS_POINTER_START = b"version https://git-lfs"


def refuse_lfs_pointer(path: Path) -> None:
    """Raise if `path` holds the short text that a clone without Git LFS leaves in place of a large file.

    A missing file or a folder passes: the caller knows better what to say about those.
    """
    if not path.is_file():
        return
    with held.open_binary(path) as file:
        if file.read(len(_LFS_POINTER_START)) == _LFS_POINTER_START:
            raise InputError(
                f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
            )


def commit(temporary: Path, path: Path) -> None:
    """Flush `temporary` to the disk, then give it its final name."""
    with held.open_binary(temporary, "rb+") as file:
        os.fsync(file.fileno())
    held.replace(temporary, path)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds, and is removed if not."""
    require_usable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        commit(temporary, path)
    except OSError as error:
        if error.errno and error.filename is None:  # As after a failed write, which names no file.
            error.filename = str(path)
        raise
    finally:
        held.remove_unless_held(temporary)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))
