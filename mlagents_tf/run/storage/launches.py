"""`run_logs/launches.json`: what each launch of a run was, for a paper's methods."""

import hashlib
import json
import logging
import platform
import sys
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from mlagents_tf import __version__
from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.machine import core_count, memory_bytes, processor_name

FILE_NAME = "launches.json"
FORMAT_VERSION = 1
_WRITTEN_BY_THE_BUILD = "ML-Agents"
"""A build keeps its timers in this folder of its data."""

Launch = dict[str, Any]

logger = logging.getLogger(__name__)


def read_launches(logs: Path) -> list[Launch]:
    """The oldest first. Empty for a run from before this file existed."""
    path = pending.newest(logs / FILE_NAME)
    if not path.exists():
        return []
    held.require_readable(path)
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] == FORMAT_VERSION:
            return [dict(launch) for launch in content["launches"]]
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is damaged, or from a newer version of this program.")


def describe_process() -> Launch:
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": sys.argv,
        "versions": {
            "mlagents_tf": __version__,
            "tensorflow": sys.modules["tensorflow"].__version__,
            "numpy": metadata.version("numpy"),
            "python": platform.python_version(),
        },
        "machine": {
            "system": platform.platform(),
            "processor": processor_name(),
            "cores": core_count(),
            "memory_bytes": memory_bytes(),
        },
    }


def build_hash(executable: Path) -> str:
    """SHA-256 of the program and its data. Every game of one Unity version has the same program."""
    root = next((each for each in executable.parents if each.suffix == ".app"), None)
    beside = [f"{executable.stem}_Data", "GameAssembly.so", "GameAssembly.dll"]
    parts = [root] if root else [executable, *(executable.parent / name for name in beside)]
    digest = hashlib.sha256()
    for part in parts:
        files = [part] if part.is_file() else filter(Path.is_file, part.rglob("*"))
        for name in sorted(file.relative_to(part).as_posix() for file in files):
            if _WRITTEN_BY_THE_BUILD not in name.split("/"):
                with (part / name).open("rb") as file:
                    digest.update(
                        name.encode("utf-8", "replace") + hashlib.file_digest(file, "sha256").digest()
                    )
    return digest.hexdigest()


class LaunchRecord:
    """Adds one launch to those of the file. A record that cannot be read is set aside, never overwritten."""

    def __init__(self, logs: Path) -> None:
        self._path = logs / FILE_NAME
        self._earlier: list[Launch] | None = None

    def _read_earlier(self) -> list[Launch]:
        try:
            return read_launches(self._path.parent)
        except InputError as error:
            aside = self._path.with_stem(f"launches-{datetime.now(UTC):%Y%m%d-%H%M%S}")
            held.replace(pending.newest(self._path), aside)
            logger.warning("%s It is kept as %s.", error, aside.name)
            return []

    def write(self, launch: Launch) -> None:
        try:
            if self._earlier is None:
                self._earlier = self._read_earlier()
            content = {"format_version": FORMAT_VERSION, "launches": [*self._earlier, launch]}
            pending.rewrite_text(self._path, json.dumps(content, indent=2) + "\n")
        except OSError as error:  # It must not keep a run from training or being saved.
            logger.warning("%s was not written: %s.", self._path, error.strerror)
