"""Behavior names: as the player sends them, and as folders."""

import hashlib
import re

_UNSAFE_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$'
    r"|^r(?=un_logs$)|^c(?=onfiguration\.yaml$)|\.(?=onnx$)"  # The run folder's other entries.
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)$).",  # Devices on Windows.
    re.IGNORECASE | re.ASCII,
)
_LONGEST_BYTES = 200
"""File systems allow 255, and endings are added."""


def split_team(full_name: str) -> tuple[str, int]:
    """`Name?team=1` is ("Name", 1); a missing team is 0."""
    match = re.fullmatch(r"(.*)\?team=(-?\d+)", full_name, re.DOTALL)
    return (match[1], int(match[2])) if match else (full_name, 0)


def file_name(behavior: str) -> str:
    """One path component per name, on every system. Ordinary names, in any script, are unchanged."""
    escaped = _UNSAFE_IN_A_FILE_NAME.sub(lambda match: f"%{ord(match[0]):02X}", behavior) or "%"
    if len(encoded := escaped.encode("utf-8")) <= _LONGEST_BYTES:
        return escaped
    ending = f"%{hashlib.sha256(encoded).hexdigest()[:16]}"
    return encoded[: _LONGEST_BYTES - len(ending)].decode("utf-8", "ignore") + ending


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot move a terminal's cursor."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_cell(text: str) -> str:
    """For a CSV file: a spreadsheet would run what starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
