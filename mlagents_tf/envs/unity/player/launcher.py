"""A script that a trainer finds and starts as it would a Unity build."""

import argparse
import logging
import re
import shlex
import sys
from contextlib import closing
from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import atomic_path
from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.envs.unity.player.options import as_arguments
from mlagents_tf.envs.unity.player.scene import choose_protocol, open_task, task_name

_MODULE = "mlagents_tf.envs.unity.player"
_LONGEST_SCRIPT = 10_000

logger = logging.getLogger(__name__)


def write_launcher(task: str, folder: Path, options: argparse.Namespace) -> Path:
    """Returns the value for `--env`. The task is tried first, so a mistake shows here, not in a trainer."""
    if sys.platform == "win32":
        raise InputError("A launcher is a shell script, so `player` needs Linux, macOS or WSL.")
    with closing(open_task(task, 0, choose_protocol(options.protocol))) as environment:
        behavior = options.behavior or split_team(next(iter(environment.specs)))[0]
    folder, name = folder.expanduser().absolute(), file_name(behavior)
    command = [sys.executable, "-P", "-m", _MODULE, f"--task={task}"]
    command += [f"--folder={folder}", *as_arguments(options)]
    script = f'#!/bin/sh\nexport OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1\nexec {shlex.join(command)} "$@"\n'
    program = f"{name}.app/Contents/MacOS/{name}" if sys.platform == "darwin" else f"{name}.x86_64"
    try:
        with atomic_path(folder / program) as temporary:
            temporary.write_text(script, "utf-8", "surrogateescape")
            temporary.chmod(0o755)
    except OSError as error:
        raise InputError(f"The launcher cannot be written in {folder}: {error.strerror}.") from None
    if mangled := re.search(r"\.app|\.exe|\.x86|[*?\[]", str(folder / name)):
        logger.warning("The official trainers will not find a build whose path holds %r.", mangled[0])
    return folder / name


def read_launcher(env: str) -> tuple[str, str | None] | None:
    """A launcher's task and `--behavior`, if all of its agents act in each exchange. Otherwise None."""
    for path in (Path(env), Path(f"{env}.x86_64"), Path(f"{env}.app/Contents/MacOS/{Path(env).name}")):
        if not path.is_file() or path.stat().st_size > _LONGEST_SCRIPT:
            continue
        if _MODULE in (script := path.read_text("utf-8", "replace")):
            options = dict(word.split("=", 1) for word in shlex.split(script) if "=" in word)
            if "--decision-period" not in options:
                return task_name(options["--task"]), options.get("--behavior")
    return None
