"""Behavior names: as the player sends them, and as folders."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Collection
from pathlib import Path, PureWindowsPath

from mlagents_tf.core.errors import InputError

_UNSAFE_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$'
    r"|^r(?=un_logs$)|^c(?=onfiguration\.yaml$)|\.(?=onnx$)"  # The run folder's other entries.
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)$).",  # Devices on Windows.
    re.IGNORECASE | re.ASCII,
)
_UNUSABLE_ON_WINDOWS = re.compile(
    r'[\x00-\x1f<>:"|?*]|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)', re.IGNORECASE
)
"""A device's name is the device with any ending too."""
_LONGEST_BYTES = 200
"""File systems allow 255, and endings are added."""


def split_team(full_name: str) -> tuple[str, int]:
    """`Name?team=1` is ("Name", 1); a missing team is 0."""
    match = re.fullmatch(r"(.*)\?team=(-?\d+)", full_name, re.DOTALL)
    return (match[1], int(match[2])) if match else (full_name, 0)


def file_name(behavior: str) -> str:
    """One path component per name. Ordinary names, in any script, are unchanged."""
    return _shortened(_UNSAFE_IN_A_FILE_NAME.sub(_escape, behavior) or "%")


def folder_name(behavior: str, taken: Collection[str] = ()) -> str:
    """The behavior's own among the folders `taken`, or else a new one that is usable on every system.

    It is the `file_name`, unless Windows or macOS would take that for a device or for one of the others.
    Then more is escaped: beside `Walker`, `walker` gets `%77alker`. `urllib.parse.unquote` reads both.
    """
    plain, escaped = file_name(behavior), _shortened(re.sub(r"^.|[^a-z0-9_-]", _escape, behavior) or "%")
    if escaped in taken or plain in taken:
        return escaped if escaped in taken else plain
    is_usable = _folded(plain) not in map(_folded, taken) and not _UNUSABLE_ON_WINDOWS.search(plain)
    return plain if is_usable else escaped


def require_usable(path: Path, platform: str = sys.platform) -> None:
    """Windows would write `nul.onnx` to a device, `a:b` into a hidden stream of `a`, and `a.` to `a`."""
    whole = PureWindowsPath(str(path))
    for part in whole.parts[bool(whole.anchor) :] if platform == "win32" else ():
        if part != ".." and _UNUSABLE_ON_WINDOWS.search(part):
            raise InputError(
                f'{path}: Windows does not allow the name {part!r}. Choose one without < > : " | ? *, '
                "without a dot or space at its end, and other than CON, PRN, AUX, NUL, COM1-9 and LPT1-9."
            )


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.upper().casefold())


def _shortened(escaped: str) -> str:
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
