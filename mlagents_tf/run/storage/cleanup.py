"""Removing what this trainer wrote in a run folder, and nothing else."""

import re
from contextlib import suppress
from pathlib import Path

from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.core.names import folder_name
from mlagents_tf.export.nn.exporter import why_not_nn
from mlagents_tf.export.unity.packages import loads_only_nn
from mlagents_tf.formats import policy_file
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.legacy.frozen import FROZEN_NAME
from mlagents_tf.formats.saver import LIST_NAME
from mlagents_tf.run.storage import best, console_log, launches
from mlagents_tf.run.storage.checkpoint_files import files, model_path, our_checkpoints, saved_behavior
from mlagents_tf.run.storage.folder import RunFolder

_EVENT_FILE = re.compile(r"events\.out\.tfevents\.\d+\.mlagents_tf\.\d+")
_PARTIAL_FILE = re.compile(rf"\..+\.\d+{re.escape(PARTIAL_SUFFIX)}|\.model{re.escape(PARTIAL_SUFFIX)}.+")


def remove_partial_files(run: RunFolder) -> None:
    """What a killed trainer was writing."""
    for path in [*run.path.glob(".*"), *run.path.glob("*/.*"), *run.path.glob("*/best*/.*")]:
        if _PARTIAL_FILE.fullmatch(path.name) and path.is_file():
            held.remove_unless_held(path)


def remove_run(run: RunFolder, recorded_behaviors: list[str]) -> None:
    """For --force: all, or nothing if a file is held.

    A copy of a behavior's folder stays, since its checkpoints give another name.
    """
    names, folders = set(recorded_behaviors), run.folder_names()
    for folder in folders:
        name = saved_behavior(run.path / folder)
        if name is not None and folder_name(name, folders) == folder:
            names.add(name)
    last = RunFolder(run.path, run.path.parent)  # With the names that continuing a PyTorch run gave.
    paths = [
        path
        for name in names
        for path in _behavior_files(last.behavior(name), last.model(name), not last.continues_torch)
    ]
    paths += [*pending.versions(run.logs / launches.FILE_NAME), run.logs / console_log.FILE_NAME]
    if last.continues_torch:
        paths += pending.versions(last.configuration)
    best_folders = [each for name in names for each in best.our_folders(last.behavior(name))]
    paths = [*(path for each in best_folders for path in best.our_files(each)), *paths]
    held.require_removable(paths)
    for path in paths:
        held.remove(path)
    for emptied in [*best_folders, *map(last.behavior, names)]:
        with suppress(OSError):  # It stays if anything of the user's is in it.
            emptied.rmdir()


def _has_own_nn(folder: Path) -> bool:
    """We write one only for a player that needs it. Any other is the user's, or an official trainer's."""
    with suppress(InputError):
        spec, package = policy_file.read_policy_file(folder) or (None, None)
        return spec is not None and loads_only_nn(package) and not why_not_nn(spec)
    return False


def _behavior_files(folder: Path, model: Path, owns_buffer: bool) -> list[Path]:
    """In the order to remove them in."""
    checkpoints = our_checkpoints(folder)
    paths = [path for path in folder.glob("events.*") if _EVENT_FILE.fullmatch(path.name)]
    if checkpoints or (folder / policy_file.FILE_NAME).exists():  # Until we save, these are another's.
        names = [
            LIST_NAME,
            FROZEN_NAME,
            policy_file.FILE_NAME,
            *([legacy_buffer.FILE_NAME] if owns_buffer else []),
        ]
        rewritten = [model, *(folder / name for name in names)]
        rewritten += [model.with_suffix(".nn")] if _has_own_nn(folder) else []
        paths += [version for path in rewritten for version in pending.versions(path)]
        paths += filter(None, map(model_path, checkpoints))
    return [*paths, *(path for prefix in checkpoints for path in reversed(files(prefix)))]
