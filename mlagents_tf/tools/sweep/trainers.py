"""Which trainer a program is, and the environment to start it in."""

import argparse
import logging
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mlagents_tf.core.commands import for_popen, split_command
from mlagents_tf.core.environ import without_added_flags
from mlagents_tf.core.errors import InputError

logger = logging.getLogger(__name__)

Release = tuple[int, int]

# For a wrapper script: the first of these flags that its `--help` lists gives the release to write for.
_RELEASE_BY_FLAG = {
    "--timeout-wait": "1.0",
    "--max-lifetime-restarts": "0.28",
    "--results-dir": "0.26",
    "--tensorflow": "0.22",
    "--capture-frame-rate": "0.18",
    "--resume": "0.16",
    "--train": "0.15",
}
_NEWEST = "1.1"
_HELP_SECONDS = 180


@dataclass(frozen=True)
class OfficialTrainer:
    """An official `mlagents-learn`."""

    command: tuple[str, ...]
    version: str

    @property
    def release(self) -> Release:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)

    @property
    def base_port(self) -> int | None:
        """The one among its own flags, if any."""
        parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
        parser.add_argument("--base-port", type=int)
        try:
            return parser.parse_known_args(self.command[1:])[0].base_port
        except argparse.ArgumentError as error:
            raise InputError(f"--trainer: {error}.") from None

    @property
    def protocol(self) -> str:
        """What a player should speak to it."""
        eras = {(0, 25): "1.5.0", (0, 23): "1.3.0", (0, 16): "1.0.0", (0, 15): "0.15.0"}
        return next(protocol for since, protocol in eras.items() if self.release >= since)


def child_environment() -> dict[str, str]:
    """Importing TensorFlow 2 sets TF2_BEHAVIOR, which breaks the LSTM of a child on TensorFlow 1."""
    inherited = {name: value for name, value in without_added_flags().items() if name != "TF2_BEHAVIOR"}
    # onnxruntime reports to its maker unless told before it loads.
    defaults = {"ORT_DISABLE_TELEMETRY": "1"}
    # Its config and its log are UTF-8, whatever the system's code page.
    return defaults | inherited | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}


def find_trainer(program: str | None) -> OfficialTrainer | None:
    """From the value of `--trainer`: a program, with any flags of its own. None stands for this trainer."""
    if program is None:
        return None
    name, *flags = _words(program)
    if Path(name).stem.lower() == "mlagents-tf":
        return None
    found = _find_program(name)
    if found is None:
        raise InputError(f"--trainer {program} is not a program. Give the path of an `mlagents-learn`.")
    command = (str(Path(found).absolute()), *flags)
    trainer = OfficialTrainer(command, _installed_version(Path(found)) or _version_from_help(command))
    if trainer.release < (0, 15):
        raise InputError(f"--trainer {program} is ML-Agents {trainer.version}. Use 0.15 or later.")
    return trainer


def _words(program: str) -> list[str]:
    """A path with spaces needs no quotes, as long as only flags follow it."""
    path, dash, flags = program.partition(" -")
    try:
        if _find_program(program):
            return [program]
        if _find_program(path.strip()):
            return [path.strip(), *split_command(dash + flags)]
        return split_command(program) or [program]
    except ValueError:
        return [program]


def _find_program(name: str) -> str | None:
    """Before Python 3.12, `which` tries Windows' endings only on a name without a folder."""
    name = os.path.expanduser(name)  # noqa: PTH111  `Path` would drop the `./` of `./wrapper`.
    endings = os.environ.get("PATHEXT", "").lower().split(";") if sys.platform == "win32" else []
    return next(filter(None, (shutil.which(name + ending) for ending in (*endings, ""))), None)


def _installed_version(program: Path) -> str | None:
    prefix = program.resolve().parent.parent
    for pattern in ("lib/*/site-packages", "Lib/site-packages"):
        for record in prefix.glob(f"{pattern}/mlagents-*.dist-info"):
            if match := re.match(r"mlagents-(\d+\.\d+(\.\d+)?)", record.name):
                return match[1]
    return None


def _version_from_help(command: tuple[str, ...]) -> str:
    try:
        answer = subprocess.run(
            for_popen([*command, "--help"]),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=child_environment(),
            timeout=_HELP_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"--trainer {command[0]} does not run: {error}") from error
    flags = set(re.findall(r"--[\w-]+", answer.stdout.decode(errors="replace")))
    for flag, version in _RELEASE_BY_FLAG.items():
        if flag in flags:
            return version
    logger.warning("%s does not tell which ML-Agents it is, and is taken for %s.", command[0], _NEWEST)
    return _NEWEST
