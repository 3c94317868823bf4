"""Train one seed in a working folder, and tell whether it really finished."""

import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mlagents_tf.core import held
from mlagents_tf.core.errors import PlayerError
from mlagents_tf.core.files import PARTIAL_SUFFIX, write_text
from mlagents_tf.envs.make import is_built_in
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.processes import free_ports, run_child, wait_for_ports
from mlagents_tf.tools.sweep.trainers import OfficialTrainer, child_environment
from mlagents_tf.tools.sweep.translation import CONFIG_FILE

LOG_FILE = "trainer.log"
_OURS = (sys.executable, "-m", "mlagents_tf")
_EXE = re.compile(r"\.exe$", re.IGNORECASE)
_CHECKPOINT = re.compile(r"-(\d+)\.(ckpt\.index|pt)$")


class SeedOutcome(NamedTuple):
    failure: str | None
    seconds: float = 0.0


def run_name(seed: int) -> str:
    return f"seed-{seed}"


def run_folder(work: Path, seed: int) -> Path:
    """Where the run lies inside its working folder."""
    return work / "results" / run_name(seed)


def can_resume(experiment: Experiment, seed: int, work: Path) -> bool:
    """An official trainer loses state on resume, which would change the result, so it starts afresh."""
    return experiment.trainer is None and any(run_folder(work, seed).glob("*/checkpoint"))


def move_into(source: Path, target: Path) -> None:
    """Rename a folder. If `target` exists, because the user has files in it, merge the two.

    What another program holds is copied. On Windows one open file, as in TensorBoard, pins all its folders.
    """
    if target.is_dir():
        for path in list(source.iterdir()):
            move_into(path, target / path.name)
        with suppress(OSError):
            source.rmdir()
        return
    try:
        held.replace(source, target)
    except held.HeldError:
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", target.parent, True) as scratch:
            copy = Path(scratch, target.name)
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, copy)
            held.replace(copy, target)


def train_seed(experiment: Experiment, seed: int, work: Path, stop: threading.Event) -> SeedOutcome:
    """If it finishes, `run_folder` has the layout of 1.1, whichever trainer ran."""
    started, run = time.monotonic(), run_folder(work, seed)
    resume = can_resume(experiment, seed, work)
    for name, text in experiment.files.items():
        write_text(work / name, text)
    port = experiment.base_port or free_ports(experiment.num_envs)
    # Before 0.17, the official trainers refuse a port that was just closed.
    if experiment.trainer and experiment.trainer.release < (0, 17):
        wait_for_ports(range(port, port + experiment.num_envs), stop)
    before = _saved_steps(run)
    status = run_child(_command(experiment, seed, work, resume, port), work, work / LOG_FILE, stop)
    _convert_old_layout(work, run)
    failure = _why_unfinished(experiment, before, _saved_steps(run), was_stopped=stop.is_set())
    if status:
        failure = f"the trainer exited with status {status}"
    if failure is None:
        (run / "run_logs").mkdir(exist_ok=True)
        for name in (*experiment.files, LOG_FILE):
            move_into(work / name, run / "run_logs" / name)
    return SeedOutcome(failure, time.monotonic() - started)


def _command(experiment: Experiment, seed: int, work: Path, resume: bool, port: int) -> list[str]:
    env = experiment.env
    if experiment.trainer is None:
        program = [*_OURS, "train", CONFIG_FILE, "--results-dir=results", *(["--resume"] if resume else [])]
    else:
        program = [*experiment.trainer.command, CONFIG_FILE]
        # They know the ending `.exe` only in lower case.
        env = _launcher(env, experiment.trainer, work) if is_built_in(env) else _EXE.sub(".exe", env)
    options = {"env": env, "run-id": run_name(seed), "seed": seed, "base-port": port}
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [*program, *words, *experiment.flags]


def _launcher(env: str, trainer: OfficialTrainer, work: Path) -> str:
    command = [
        *_OURS,
        "player",
        env,
        "--out",
        str(work.absolute() / "player"),
        "--protocol",
        trainer.protocol,
    ]
    answer = subprocess.run(
        command, capture_output=True, env=child_environment(), encoding="utf-8", errors="replace"
    )
    if answer.returncode:
        raise PlayerError(f"no player could be made for {env}: {answer.stderr.strip()}")
    # Relative, because the official trainers cut `.app` and `.exe` out of any part of the path.
    return f"player/{Path(answer.stdout.strip()).name}"


def _convert_old_layout(work: Path, run: Path) -> None:
    """Up to 0.16, events went to `summaries/RUN_BEHAVIOR/` and checkpoints to `models/RUN/BEHAVIOR/`."""
    if (models := work / "models" / run.name).is_dir():
        run.parent.mkdir(exist_ok=True)
        move_into(models, run)
    for folder in work.glob(f"summaries/{run.name}_*/"):
        behavior = run / folder.name.removeprefix(f"{run.name}_")
        run.mkdir(parents=True, exist_ok=True)
        move_into(folder, behavior)


def _saved_steps(run: Path) -> dict[str, int]:
    """By folder, the step of its latest checkpoint."""
    reached: dict[str, int] = {}
    for path in run.glob("*/*"):
        if match := _CHECKPOINT.search(path.name):
            behavior = unquote(path.parent.name)
            reached[behavior] = max(reached.get(behavior, 0), int(match[1]))
    return reached


def _why_unfinished(
    experiment: Experiment, before: dict[str, int], after: dict[str, int], *, was_stopped: bool
) -> str | None:
    """Why the seed is unfinished, from the saved steps before and after this launch; None if it finished.

    Exit status 0 proves little: 0.15 gives it when its player dies, and every trainer after Ctrl-C.
    """
    due = {name: experiment.max_steps.get(name, experiment.max_steps.get(None, 1)) for name in after}
    short = [name for name in after if after[name] < due[name]]
    if len(short) < len(after) and not was_stopped:
        # The trainer does not wait for a late behavior without settings, nor for a folder that no agent of
        # this launch trained: a behavior that did not appear again, or the user's copy.
        short = [
            name
            for name in short
            if (experiment.awaits_any_behavior or name in experiment.max_steps)
            and after[name] != before.get(name)
        ]
    if short:
        return f"{short[0]} stopped at step {after[short[0]]:,} of {due[short[0]]:,}"
    return None if after else "the trainer saved no checkpoint"
