"""Behavior names: as the player sends them, and as folders."""

import re
from urllib.parse import quote

_UNSAFE_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')


def split_team(full_name: str) -> tuple[str, int]:
    """`Name?team=1` is ("Name", 1); a missing team is 0."""
    match = re.fullmatch(r"(.*)\?team=(-?\d+)", full_name, re.DOTALL)
    return (match[1], int(match[2])) if match else (full_name, 0)


def file_name(behavior: str) -> str:
    """One path component per name, on every system. Ordinary names, in any script, are unchanged."""
    if behavior == "run_logs":  # The run folder's own subfolder.
        return "run%5Flogs"
    escaped = _UNSAFE_IN_A_FILE_NAME.sub(lambda m: "%2E" if m[0] == "." else quote(m[0], safe=""), behavior)
    return escaped or "%"
