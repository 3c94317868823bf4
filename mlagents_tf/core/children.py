"""Child processes that the terminal's signals do not reach, and that never outlive this process."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from mlagents_tf.core.commands import for_popen

if sys.platform == "win32":
    import ctypes

    import win32api
    import win32con
    import win32job

    _START_SECONDS = 2
    """A Ctrl-C is lost while the console opens, or while only a launcher such as pip's runs on it."""
    _EXIT_SECONDS = 5
    _SEND_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""
    """Only a process on the child's console can press Ctrl-C there, and this one must keep its own."""

    class _Group:
        """A job object. Windows ends its processes when the last handle closes, for any reason."""

        def __init__(self) -> None:
            self._job = win32job.CreateJobObject(None, "")
            self._listens_at = time.monotonic() + _START_SECONDS
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(self._job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            win32job.SetInformationJobObject(self._job, kind, limits)
            # A child would inherit that Ctrl-C is ignored.
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
            # On a hidden console of its own. It can start no other process before it is in the job.
            self.options = {"creationflags": win32con.CREATE_NO_WINDOW | win32con.CREATE_SUSPENDED}

        def admit(self, pid: int) -> None:
            process = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, pid)
            win32job.AssignProcessToJobObject(self._job, process)
            psutil.Process(pid).resume()

        def interrupt(self, pid: int) -> None:
            time.sleep(max(self._listens_at - time.monotonic(), 0))
            command = [sys.executable, "-I", "-S", "-c", _SEND_CTRL_C, str(pid)]
            nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.call(command, creationflags=win32con.CREATE_NO_WINDOW, **nothing)

        def kill(self) -> None:
            """Until a process is gone, its files cannot be renamed."""
            win32job.TerminateJobObject(self._job, 1)
            deadline, kind = time.monotonic() + _EXIT_SECONDS, win32job.JobObjectBasicAccountingInformation
            while win32job.QueryInformationJobObject(self._job, kind)["ActiveProcesses"]:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)
            self._job.Close()

else:
    _GUARD = "trap '' HUP INT TERM; read line; kill -s KILL 0"

    class _Group:
        """A process group. Its leader kills it when our end of a pipe closes, for any reason."""

        def __init__(self) -> None:
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            self.options = {"process_group": self._guard.pid}

        def admit(self, pid: int) -> None:
            """It was started in the group."""

        def interrupt(self, pid: int) -> None:
            os.kill(pid, signal.SIGINT)

        def kill(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)  # Not yet reaped, so the number is still ours.
            self._guard.communicate()


class Child(subprocess.Popen[bytes]):
    """`options` are those of `Popen`. Call `kill` in the end, even if it has exited."""

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        group = _Group()
        self._group: _Group | None = group
        self._killing = threading.Lock()
        try:
            super().__init__(for_popen(command), **options, **group.options)  # type: ignore[call-overload]
            group.admit(self.pid)
        except BaseException:
            group.kill()
            raise

    def interrupt(self) -> None:
        """As Ctrl-C would. It is the one request to stop that every trainer answers by saving."""
        if self._group and self.poll() is None:
            self._group.interrupt(self.pid)

    def kill(self) -> None:
        """End it, and whatever it started. Safe to call twice, and from two threads."""
        with self._killing:
            group, self._group = self._group, None
            if group:
                group.kill()
        super().kill()
        self.wait()
