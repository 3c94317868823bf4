"""Remove what a sweep and its trainers wrote for a seed, and leave the user's own files where they are."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from mlagents_tf.core import held, pending
from mlagents_tf.formats import policy_file
from mlagents_tf.tools.sweep.seed import LOG_FILE
from mlagents_tf.tools.sweep.translation import CONFIG_FILE

RemoveOwnRun = Callable[[Path], None]
"""Removes this trainer's checkpoints, models and events from a run folder. `run` is a higher layer."""

_SWEEP_FILES = (CONFIG_FILE, "curriculum.yaml", "sampler.yaml", LOG_FILE)
_RUN_LOGS = (*_SWEEP_FILES, "timers.json", "training_status.json", "trainer.lock")
_OFFICIAL_FILES = (
    r"checkpoint(\.pt)?|(raw|frozen)_graph_def\.pb|last_replay_buffer\.hdf5|.*\.tfevents(\.\d+\..+)?"
)
_CHECKPOINT_ENDING = r"-\d+\.(pt|onnx|nn|(ckpt|cptk)\.(index|meta|data-\d+-of-\d+))"


def is_link(folder: Path) -> bool:
    """Or a junction, which is how Windows links a folder without special rights."""
    return folder.exists() and folder.resolve() != folder.parent.resolve() / folder.name


def clear_run(run: Path, remove_own_run: RemoveOwnRun) -> None:
    """Clear a finished seed's folder. It is removed unless the user has files in it."""
    _clear_run(run, run / "run_logs" / LOG_FILE, remove_own_run)


def clear_working_folder(work: Path, remove_own_run: RemoveOwnRun) -> None:
    """Clear `seed-N.partial`. It is removed unless the user has files in it."""
    if is_link(work):
        return
    name = work.stem
    for parent in (work / "results", work / "models"):  # Up to 0.16, checkpoints went to models/.
        _clear_run(parent / name, work / LOG_FILE, remove_own_run)
        _remove([parent])
    for path in work.glob(f"summaries/{name}_*"):
        if path.is_dir():
            _remove([*_matching(path, _OFFICIAL_FILES), path])
        elif path.suffix in (".csv", ".json"):
            held.remove(path)
    _remove([*work.glob("player/*"), work / "player", work / "summaries"])
    _remove([*(work / file for file in _SWEEP_FILES), work])


def _clear_run(run: Path, log: Path, remove_own_run: RemoveOwnRun) -> None:
    if not run.is_dir():
        return
    configuration, logs = run / "configuration.yaml", run / "run_logs"
    if _text(configuration).startswith("# Written by mlagents-tf") or any(
        run.glob(f"*/{policy_file.FILE_NAME}")
    ):
        remove_own_run(run)
    else:
        _remove_official_behaviors(run, _text(log))
    _remove([*(logs / name for name in _RUN_LOGS), *_matching(logs, r"Player-\d+\.log"), logs])
    _remove([*pending.versions(configuration), run])


def _remove_official_behaviors(run: Path, log: str) -> None:
    """A user's copy of a behavior's folder stays: neither its checkpoints nor the log bear its name."""
    for folder in list(run.glob("*/")):
        name = re.escape(folder.name)
        is_logged = re.search(rf"{re.escape(run.name)}[/\\_]{name}(\.nn|\.onnx|[/\\:]|\s*$)", log, re.M)
        if is_logged or _matching(folder, name + _CHECKPOINT_ENDING):
            _remove([*_matching(folder, f"{_OFFICIAL_FILES}|(model|{name}){_CHECKPOINT_ENDING}"), folder])
            _remove(run / f"{folder.name}{suffix}" for suffix in (".nn", ".onnx"))


def _matching(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if re.fullmatch(pattern, path.name)]


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _remove(paths: Iterable[Path]) -> None:
    """Files, and those folders that are empty by then."""
    for path in paths:
        if path.is_dir():
            with suppress(OSError):
                path.rmdir()
        else:
            held.remove(path)
