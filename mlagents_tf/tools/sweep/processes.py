"""Child processes that leave nothing behind, and ports for them."""

import contextlib
import random
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from mlagents_tf.core import held
from mlagents_tf.core.children import Child
from mlagents_tf.core.errors import MlAgentsError
from mlagents_tf.tools.sweep.trainers import child_environment

_SECONDS_TO_SAVE = 120
_POLL_SECONDS = 0.2
_SECONDS_TO_RELEASE = 70  # Linux holds a closed port for a minute.
_PORTS = range(15000, 32000)  # Below the ephemeral ports, which outgoing connections take.

_ports_given: set[int] = set()
_ports_lock = threading.Lock()


def free_ports(count: int) -> int:
    """The first of `count` free ports in a row. Each is given out once: 0.15 refuses a port just used."""
    with _ports_lock:
        for first in random.SystemRandom().sample(_PORTS, 200):
            ports = range(first, first + count)
            if _ports_given.isdisjoint(ports) and all(map(_is_free, ports)):
                _ports_given.update(ports)
                return first
    raise MlAgentsError(f"Found no {count} free ports in a row from {_PORTS[0]} to {_PORTS[-1]}.")


def wait_for_ports(ports: range, stop: threading.Event) -> None:
    """Until the system releases the last seed's ports. If one stays taken, the trainer says so."""
    deadline = time.monotonic() + _SECONDS_TO_RELEASE
    while not all(map(_is_free, ports)) and time.monotonic() < deadline and not stop.wait(_POLL_SECONDS):
        pass


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def run_child(command: Sequence[str], folder: Path, log: Path, stop: threading.Event) -> int:
    """Its exit status. Once `stop` is set it gets one Ctrl-C, and time to save."""
    with held.open_binary(log, "ab") as output:
        child = Child(
            command,
            cwd=folder,
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        while child.poll() is None and not stop.wait(_POLL_SECONDS):
            pass
    finally:
        _end(child)
    return child.returncode


def _end(child: Child) -> None:
    try:
        child.interrupt()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_SAVE)
    finally:
        child.kill()
