"""What this process may use of the machine."""

import os
import platform
import re
import sys
from functools import cache
from pathlib import Path

import psutil

_CPU_INFO = Path("/proc/cpuinfo")
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def processor_name() -> str:
    """On Linux, `platform` gives only the architecture."""
    details = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    return next(
        iter(re.findall(r"^model name\s*: (.+)", details, re.M)), platform.processor() or platform.machine()
    )


@cache
def memory_bytes() -> int:
    """The most that it could ever hold, swap included. What others use now may be free later."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    most = min(limits) + _swap_bytes()
    if sys.platform == "linux" and (ulimit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(most, ulimit)
    return most


def _swap_bytes() -> int:
    if sys.platform == "win32":  # There psutil needs performance counters, which may be switched off.
        import win32api

        status = win32api.GlobalMemoryStatusEx()
        return max(status["TotalPageFile"] - status["TotalPhys"], 0)
    return psutil.swap_memory().total


def _cgroup_limits() -> list[int]:
    """Those of a container or a cluster's job, and of every group above it, in cgroups v2 and v1."""
    files = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for each in (group, *group.parents):
            files += [_CGROUPS / each / "memory.max", _CGROUPS / "memory" / each / "memory.limit_in_bytes"]
    texts = [file.read_text().strip() for file in set(files) if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]
