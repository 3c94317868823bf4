"""A program that a trainer finds and starts as it would a Unity build."""

import argparse
import ast
import logging
import os
import re
import shlex
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import atomic_path
from mlagents_tf.core.names import folder_name, split_team
from mlagents_tf.envs.unity.player.options import as_arguments
from mlagents_tf.envs.unity.player.scene import choose_protocol, open_task, task_name

_MODULE = "mlagents_tf.envs.unity.player"
_LARGEST_BYTES = 500_000
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_WINDOWS_SOURCE = """\
import os, runpy, sys
os.environ.update({environment!a})
sys.argv[1:1] = {flags!a}
runpy.run_module({module!a}, run_name="__main__")
"""

logger = logging.getLogger(__name__)


def write_launcher(task: str, folder: Path, options: argparse.Namespace) -> Path:
    """Returns the value for `--env`. The task is tried first, so a mistake shows here, not in a trainer."""
    with closing(open_task(task, 0, choose_protocol(options.protocol))) as environment:
        behavior = options.behavior or split_team(next(iter(environment.specs)))[0]
    folder, name = folder.expanduser().absolute(), folder_name(behavior)
    flags = [f"--task={task}", f"--folder={folder}", *as_arguments(options)]
    try:
        with atomic_path(program_path(folder / name)) as temporary:
            temporary.write_bytes(_program(flags))
            temporary.chmod(0o755)
    except OSError as error:
        raise InputError(f"The launcher cannot be written in {folder}: {error.strerror}.") from None
    if mangled := re.search(r"\.app|\.exe|\.x86|[*?\[]", str(folder / name)):
        logger.warning("The official trainers will not find a build whose path holds %r.", mangled[0])
    return folder / name


def program_path(build: Path) -> Path:
    """Where a Unity build of that name has its program on this system."""
    endings = {"win32": ".exe", "darwin": f".app/Contents/MacOS/{build.name}"}
    return Path(f"{build}{endings.get(sys.platform, '.x86_64')}")


def _program(flags: list[str]) -> bytes:
    if sys.platform == "win32":  # The official trainers start nothing but an `.exe` there.
        return windows_program(_WINDOWS_SOURCE.format(environment=_ONE_THREAD, flags=flags, module=_MODULE))
    variables = " ".join(f"{name}={value}" for name, value in _ONE_THREAD.items())
    command = shlex.join([sys.executable, "-P", "-m", _MODULE, *flags])
    return os.fsencode(f'#!/bin/sh\nexport {variables}\nexec {command} "$@"\n')


def windows_program(source: str) -> bytes:
    """An `.exe` that runs `source` with this Python, like those that pip installs. Only on Windows."""
    from distlib.scripts import ScriptMaker, enquote_executable

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "program.py").write_text(f"#!python\n{source}", "utf-8")
        maker = ScriptMaker(folder, folder)
        maker.force, maker.executable = True, enquote_executable(sys.executable)
        return Path(maker.make("program.py")[0]).read_bytes()


def read_launcher(env: str) -> tuple[str, str | None] | None:
    """A launcher's task and `--behavior`, if all of its agents act in each exchange. Otherwise None."""
    for path in (Path(env), program_path(Path(env))):
        if path.is_file() and path.stat().st_size <= _LARGEST_BYTES and _MODULE.encode() in path.read_bytes():
            options = dict(word.split("=", 1) for word in _words(path) if "=" in word)
            if "--task" in options and "--decision-period" not in options:
                return task_name(options["--task"]), options.get("--behavior")
    return None


def _words(launcher: Path) -> list[str]:
    if not zipfile.is_zipfile(launcher):
        return shlex.split(launcher.read_text("utf-8", "replace"))
    with zipfile.ZipFile(launcher) as archive:
        nodes = ast.walk(ast.parse(archive.read("__main__.py")))
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
