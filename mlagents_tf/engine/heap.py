"""When freed memory goes back to the system. Only glibc can be told; elsewhere this does nothing."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Else each update gives its feature maps back, and the next loses a fifth to page faults."""
    if configure := getattr(_LIBC, "mallopt", None):
        configure(_M_MMAP_THRESHOLD, 32 << 20)  # The most that glibc takes.
        configure(_M_TRIM_THRESHOLD, 1 << 30)
        configure(_M_ARENA_MAX, 1)  # So that the compiler's thread reuses what the others freed.


def trim_heap() -> None:
    """glibc keeps what was freed, and tracing and compiling free a lot."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
