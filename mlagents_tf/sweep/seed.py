"""Train one seed in a working folder, and tell whether it really finished."""

import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mlagents_tf.core.errors import PlayerError
from mlagents_tf.core.files import write_text
from mlagents_tf.sweep.processes import free_ports, run_child
from mlagents_tf.sweep.recipe import Recipe, is_built_in
from mlagents_tf.sweep.trainers import Trainer
from mlagents_tf.sweep.translation import CONFIG_FILE

LOG_FILE = "trainer.log"
_OURS = (sys.executable, "-m", "mlagents_tf")
_CHECKPOINT = re.compile(r"-(\d+)\.(ckpt\.index|pt)$")


class Outcome(NamedTuple):
    failure: str | None
    seconds: float = 0.0


def run_name(seed: int) -> str:
    return f"seed-{seed}"


def run_folder(work: Path, seed: int) -> Path:
    """Where the run lies inside its working folder."""
    return work / "results" / run_name(seed)


def train_seed(recipe: Recipe, seed: int, work: Path, stop: threading.Event) -> Outcome:
    """If it finishes, `run_folder` has the layout of 1.1, whichever trainer ran."""
    started, run = time.monotonic(), run_folder(work, seed)
    # Only this trainer resumes without losing state, which would make the seed a different experiment.
    resume = recipe.trainer is None and any(run.glob("*/checkpoint"))
    if work.exists() and not resume:
        shutil.rmtree(work)
    for name, text in recipe.files.items():
        write_text(work / name, text)
    status = run_child(_command(recipe, seed, work, resume), work, work / LOG_FILE, stop)
    _gather_old_layout(work, run)
    failure = f"the trainer exited with status {status}" if status else _shortfall(recipe, run)
    if failure is None:
        (run / "run_logs").mkdir(exist_ok=True)
        for name in (*recipe.files, LOG_FILE):
            (work / name).replace(run / "run_logs" / name)
    return Outcome(failure, time.monotonic() - started)


def _command(recipe: Recipe, seed: int, work: Path, resume: bool) -> list[str]:
    env = recipe.env
    if recipe.trainer is None:
        program = [*_OURS, "train", CONFIG_FILE, "--results-dir=results", *(["--resume"] if resume else [])]
    else:
        program = [*recipe.trainer.command, CONFIG_FILE]
        env = _launcher(env, recipe.trainer, work) if is_built_in(env) else env
    options = {"env": env, "run-id": run_name(seed), "seed": seed, "base-port": free_ports(recipe.ports)}
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [*program, *words, *recipe.flags]


def _launcher(env: str, trainer: Trainer, work: Path) -> str:
    command = [
        *_OURS,
        "player",
        env,
        "--out",
        str(work.absolute() / "player"),
        "--protocol",
        trainer.protocol,
    ]
    answer = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if answer.returncode:
        raise PlayerError(f"no player could be made for {env}: {answer.stderr.strip()}")
    # Relative, because the official trainers cut `.app` and `.exe` out of any part of the path.
    return f"player/{Path(answer.stdout.strip()).name}"


def _gather_old_layout(work: Path, run: Path) -> None:
    """Up to 0.16, events went to `summaries/RUN_BEHAVIOR/` and checkpoints to `models/RUN/BEHAVIOR/`."""
    if (models := work / "models" / run.name).is_dir():
        run.parent.mkdir(exist_ok=True)
        models.replace(run)
    for folder in work.glob(f"summaries/{run.name}_*/"):
        behavior = run / folder.name.removeprefix(f"{run.name}_")
        shutil.copytree(folder, behavior, dirs_exist_ok=True)


def _shortfall(recipe: Recipe, run: Path) -> str | None:
    """Exit status 0 proves little: 0.15 gives it when its player dies, and every trainer after Ctrl-C."""
    reached: dict[str, int] = {}
    for path in run.glob("*/*"):
        if match := _CHECKPOINT.search(path.name):
            behavior = unquote(path.parent.name)
            reached[behavior] = max(reached.get(behavior, 0), int(match[1]))
    for behavior, step in reached.items():
        if step < (due := recipe.max_steps.get(behavior, recipe.max_steps.get(None, 1))):
            return f"{behavior} stopped at step {step:,} of {due:,}"
    return None if reached else "the trainer saved no checkpoint"
