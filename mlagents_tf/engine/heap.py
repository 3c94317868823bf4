"""Handing back memory that loading and compiling leave behind. Only Linux can; elsewhere these do nothing."""

import ctypes
import mmap
import re
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_UNCHANGED_MAPPING = re.compile(
    # A file's code or its first segment. Later read-only segments hold addresses that the loader patched.
    rb"^([0-9a-f]+)-([0-9a-f]+) (?:r-xp \S+|r--p 0+) \S+ \d+ +(/.*)\n"
    rb"(?:[A-Z].*\n)*?Anonymous: +0 kB\n(?:[A-Z].*\n)*?Swap: +0 kB$",
    re.MULTILINE,
)


def trim_heap() -> None:
    """glibc keeps what was freed, and the compiler's thread cannot reuse what another thread freed."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


def release_library_pages(folder: Path) -> None:
    """Unmap the unchanged pages of the libraries under `folder`. Any that is needed again is read back.

    Loading TensorFlow maps 400 MB of symbol tables and start-up code, most of it never touched again.
    """
    if _LIBC is None:
        return
    try:
        mappings = Path("/proc/self/smaps").read_bytes()
    except OSError:
        return
    prefix = bytes(folder.resolve()) + b"/"
    for start, end, path in _UNCHANGED_MAPPING.findall(mappings):
        if path.startswith(prefix):
            address, size = int(start, 16), int(end, 16) - int(start, 16)
            _LIBC.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
