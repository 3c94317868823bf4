"""Handing back memory that compiling leaves behind. Only glibc can; elsewhere this does nothing."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def trim_heap() -> None:
    """glibc keeps what was freed, and the compiler's thread cannot reuse what another thread freed."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
