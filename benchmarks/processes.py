"""Run one trainer to its end, and note what it cost."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlagents_tf.sweep.trainers import child_environment

OURS = (sys.executable, "-m", "mlagents_tf")
_PATIENCE_SECONDS = 1800
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class RunError(Exception):
    """One run failed. The others go on."""


class Cost(NamedTuple):
    launched: float
    """Unix time."""
    peak_megabytes: float
    """Resident memory of the largest process: the trainer's, since its workers and the player are smaller."""


def run(command: Sequence[str | Path], folder: Path) -> Cost:
    """Run `command` in `folder`, with its output in a file there."""
    log = folder / "output.log"
    environment = {**child_environment(), "PYTHONPATH": str(Path(__file__).parents[1])}
    launched = time.time()
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        # An interrupt, and not a kill, so that the trainer takes its player along.
        deadline = threading.Timer(_PATIENCE_SECONDS, process.send_signal, [signal.SIGINT])
        deadline.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            deadline.cancel()
    if time.time() - launched > _PATIENCE_SECONDS:
        raise RunError(f"stopped after {_PATIENCE_SECONDS} s; see {log}")
    if status:
        raise RunError(f"exit status {os.waitstatus_to_exitcode(status)}; see {log}")
    return Cost(launched, usage.ru_maxrss * _MAXRSS_BYTES / 1e6)


def last_line(command: Sequence[str | Path]) -> str:
    """The last line that a short command prints."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode or not result.stdout.strip():
        raise RunError(f"`{shlex.join(map(str, command))}` failed: {result.stderr.strip()}")
    return result.stdout.strip().splitlines()[-1]
