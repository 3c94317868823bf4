"""Run one trainer to its end, and note what it cost."""

import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mlagents_tf.tools.sweep.trainers import child_environment

OURS = (sys.executable, "-m", "mlagents_tf")
_PATIENCE_SECONDS = 3600
_WATCH_SECONDS = 0.2


class RunError(Exception):
    """One run failed. The others go on."""


class Memory(NamedTuple):
    seconds: float
    """Unix time."""
    private_megabytes: float
    """Without the pages of libraries and other files, which the system can share or drop."""


class Cost(NamedTuple):
    launched: float
    """Unix time."""
    memory: list[Memory]
    """Of the trainer's main process, as it ran. Only Linux tells."""


def _watch_memory(pid: int, readings: list[Memory], ended: threading.Event) -> None:
    while not ended.wait(_WATCH_SECONDS):
        with suppress(OSError, KeyError):  # It has just ended, or this is not Linux.
            sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text("utf-8")))
            readings.append(Memory(time.time(), int(sizes["RssAnon"]) * 1024 / 1e6))


def run(command: Sequence[str | Path], folder: Path) -> Cost:
    """Run `command` in `folder`, with its output in a file there."""
    log = folder / "output.log"
    environment = {**child_environment(), "PYTHONPATH": str(Path(__file__).parents[1])}
    launched, ended = time.time(), threading.Event()
    memory: list[Memory] = []
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        # An interrupt, and not a kill, so that the trainer takes its player along.
        deadline = threading.Timer(_PATIENCE_SECONDS, process.send_signal, [signal.SIGINT])
        deadline.start()
        threading.Thread(target=_watch_memory, args=(process.pid, memory, ended)).start()
        try:
            status = process.wait()
        finally:
            deadline.cancel()
            ended.set()
    if time.time() - launched > _PATIENCE_SECONDS:
        raise RunError(f"stopped after {_PATIENCE_SECONDS} s; see {log}")
    if status:
        raise RunError(f"exit status {status}; see {log}")
    return Cost(launched, memory)


def last_line(command: Sequence[str | Path]) -> str:
    """The last line that a short command prints."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode or not result.stdout.strip():
        raise RunError(f"`{shlex.join(map(str, command))}` failed: {result.stderr.strip()}")
    return result.stdout.strip().splitlines()[-1]
