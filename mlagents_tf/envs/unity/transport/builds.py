"""Finding a Unity build, starting it, and making sure that it ends."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from mlagents_tf.core import held
from mlagents_tf.core.children import Child
from mlagents_tf.core.commands import BATCH_SUFFIXES
from mlagents_tf.core.errors import InputError, describe_error

_SUFFIXES = (".x86_64", ".x86", ".app", ".exe")
_WINDOWS_EXCEPTIONS = range(0xC0000000, 0xD0000000)

logger = logging.getLogger(__name__)


def find_executable(name: str, platform: str = sys.platform) -> Path:
    """The program of the build `name`, which may be given with any system's suffix or with none."""
    given = Path(name).expanduser().absolute()
    stem = given.with_suffix("") if given.suffix.lower() in _SUFFIXES else given
    candidates = _candidates(given, stem, platform)
    found = next((path for path in candidates if path.is_file()), None)
    if found is None:
        raise InputError(
            f"There is no Unity build at {name} (looked for {candidates[0]}). Give --env the path of a build "
            "for this system, task:NAME or gym:ID, or leave it out to use the editor."
        )
    if not os.access(found, os.X_OK):
        raise InputError(f"The build {found} is not executable. Give it permission with chmod +x.")
    return found


def _candidates(given: Path, stem: Path, platform: str) -> list[Path]:
    if platform == "darwin":
        folder = Path(f"{stem}.app") / "Contents" / "MacOS"
        return [folder / stem.name, *sorted(folder.glob("[!.]*")), given]
    if platform == "win32":
        exact = [given] if given.suffix.lower() in (".exe", *BATCH_SUFFIXES) else []
        programs = sorted(stem.glob("*.[eE][xX][eE]"))
        inside = [path for path in programs if not path.name.lower().startswith("unitycrashhandler")]
        return [*exact, Path(f"{stem}.exe"), *inside]
    exact = [given] if given.suffix.lower() in _SUFFIXES[:2] else []
    return [*exact, Path(f"{stem}.x86_64"), Path(f"{stem}.x86"), stem, *sorted(stem.glob("*.x86_64"))]


def player_arguments(port: int, no_graphics: bool, log: Path | None, extra: tuple[str, ...]) -> list[str]:
    """Both port flags, since the build's version is not known until it connects."""
    arguments = ["-nographics", "-batchmode"] if no_graphics else []
    arguments += ["--mlagents-port", str(port), "--port", str(port)]
    if log is not None and named_log(extra) is None:
        arguments += ["-logFile", str(log)]
    return [*arguments, *extra]


def named_log(arguments: tuple[str, ...]) -> str | None:
    """The log file that the user asked for, if any."""
    for flag, value in zip(arguments, (*arguments[1:], "")):
        if flag.lower() == "-logfile":
            return value
    return None


class BuildProcess:
    """A running build. Ctrl-C reaches only the trainer."""

    def __init__(self, executable: Path, arguments: list[str], output: Path | None) -> None:
        try:
            with ExitStack() as stack:
                self._process = Child(
                    [executable, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=stack.enter_context(_opened(output)) if output else subprocess.DEVNULL,
                    stderr=subprocess.STDOUT,
                    env=_without_proxy_for_loopback(),
                )
        except OSError as error:
            raise InputError(
                f"The build {executable} cannot be started: {error}. Was it made for this system?"
            ) from None

    def ending(self, wait: float = 0) -> str | None:
        """How it ended, or None if it is still running after `wait` seconds."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait)
        status = self._process.returncode
        if status is None:
            return None
        if status < 0:
            return f"crashed (signal {-status}: {signal.strsignal(-status)})"
        if status in _WINDOWS_EXCEPTIONS:
            return f"crashed (exception 0x{status:X})"
        return f"exited with status {status}"

    def kill(self) -> None:
        """End it, and whatever it started. Safe to call twice."""
        self._process.kill()


def _opened(output: Path) -> BinaryIO:
    try:
        return held.open_binary(output, "ab")
    except held.HeldError as error:
        logger.warning("%s What the build prints is not kept.", describe_error(error))
        return Path(os.devnull).open("ab")


def _without_proxy_for_loopback() -> dict[str, str]:
    """gRPC sends even a connection to `localhost` through a proxy that the environment names."""
    environment = dict(os.environ)
    listed = environment.get("no_grpc_proxy") or environment.get("no_proxy", "")
    environment["no_proxy"] = ",".join(filter(None, (environment.get("no_proxy"), "localhost,127.0.0.1")))
    environment["no_grpc_proxy"] = ",".join(filter(None, (listed, "localhost,127.0.0.1")))
    return environment
