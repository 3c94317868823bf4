"""Programs and processes for tests, on any system."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from mlagents_tf.core.children import Child
from mlagents_tf.envs.unity.player.launcher import windows_program


def write_program(path, source):
    """A Python script that the system can start. Returns its path, which on Windows ends in `.exe`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        path = path.with_suffix(".exe")
        path.write_bytes(windows_program(source))
    else:
        path.write_text(f"#!{sys.executable}\n{source}", "utf-8")
        path.chmod(0o755)
    return path


@contextmanager
def started(command, **options):
    """A process whose `interrupt` is Ctrl-C, and whose output is piped."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Child(command, encoding="utf-8", **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        process = psutil.Process(pid)
        return sys.platform != "win32" and process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
