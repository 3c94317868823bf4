"""`BEHAVIOR/best/`: the checkpoint with the highest score so far, and its model.

The score is in the checkpoint's own state, so the two never disagree. That entry also marks the folder as
ours. If the user has one named `best`, ours is `best-2`.
"""

import itertools
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core import held, pending
from mlagents_tf.core.files import write_bytes
from mlagents_tf.core.trees import read_tree
from mlagents_tf.core.types import State
from mlagents_tf.formats import policy_file
from mlagents_tf.formats.locate import step_in_name
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.formats.saver import LIST_NAME, write_checkpoint_list
from mlagents_tf.run.storage.checkpoint_files import (
    UNREADABLE,
    files,
    index_path,
    our_checkpoints,
    remove_files,
    state_path,
)
from mlagents_tf.run.storage.checkpoints import save_checkpoint
from mlagents_tf.run.storage.compatibility import behavior_record, network_record

_FOLDER_NAME = "best"


class Score(NamedTuple):
    kind: Literal["evaluation", "summary", "elo"]
    lessons: int
    """How many had been passed. Any score in a later lesson beats any in an earlier one."""
    value: float


def _records(folder: Path) -> dict[Path, State]:
    """By prefix, of the best checkpoints that we wrote in this very folder. A copy has another name."""
    records = {}
    for prefix in our_checkpoints(folder):
        with suppress(*UNREADABLE):
            record = read_tree(state_path(prefix), "best")["best"]
            if record["folder"] == folder.name:
                records[prefix] = record
    return records


def our_folders(behavior_folder: Path) -> list[Path]:
    folders = sorted(behavior_folder.glob(f"{_FOLDER_NAME}*"))
    return [each for each in folders if each.is_dir() and not each.is_symlink() and _records(each)]


def _unused_folder(behavior_folder: Path) -> Path:
    names = itertools.chain([_FOLDER_NAME], (f"{_FOLDER_NAME}-{number}" for number in itertools.count(2)))
    folders = (behavior_folder / name for name in names)
    return next(each for each in folders if not each.exists() and not each.is_symlink())


def _model_path(folder: Path) -> Path:
    return folder / f"{folder.parent.name}.onnx"


class BestCheckpoint:
    """Takes up the score that an earlier launch of the run left."""

    def __init__(self, behavior_folder: Path) -> None:
        self._folder = next(iter(our_folders(behavior_folder)), None) or _unused_folder(behavior_folder)
        whole = {
            prefix: each for prefix, each in _records(self._folder).items() if index_path(prefix).exists()
        }
        record = whole[max(whole, key=step_in_name)] if whole else None
        self._score = Score(record["kind"], record["lessons"], record["value"]) if record else None

    @property
    def model(self) -> Path | None:
        path = pending.newest(_model_path(self._folder))
        return path if self._score and path.exists() else None

    def is_beaten_by(self, score: Score) -> bool:
        """Scores of different kinds do not compare, so the present kind wins."""
        best = self._score
        return best is None or score.kind != best.kind or score[1:] > best[1:]

    def save(self, trainer: Trainer, name: str, score: Score, model: Model, package: str | None) -> None:
        if not (older := _records(self._folder)):  # The user may have taken the name since the run began.
            self._folder = _unused_folder(self._folder.parent)
        model_path = _model_path(self._folder)
        state = {
            "name": name,
            "network": network_record(trainer.settings),
            "spec": behavior_record(trainer.behavior),
            "model": model_path.name,
            "best": {"folder": self._folder.name, **score._asdict()},
        }
        prefix = save_checkpoint(self._folder, trainer.checkpoint_tensors(), state)
        policy_file.write_policy_file(self._folder, trainer.actor.spec, package)
        pending.rewrite(model_path, lambda path: write_bytes(path, model.proto.SerializeToString()))
        self._score = score
        write_checkpoint_list(self._folder, [prefix])
        for each in older.keys() - {prefix}:
            with suppress(held.HeldError):  # The next save removes it.
                remove_files(each)


def our_files(folder: Path) -> list[Path]:
    """Of one of `our_folders`, in the order to remove them in."""
    rewritten = (_model_path(folder), folder / policy_file.FILE_NAME, folder / LIST_NAME)
    checkpoints = [path for prefix in _records(folder) for path in reversed(files(prefix))]
    return [*(version for path in rewritten for version in pending.versions(path)), *checkpoints]
