"""Continuing a run of the PyTorch build from its `.pt` checkpoints, which are only ever read."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_tf.algorithms.restoring import restore_from_torch
from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name
from mlagents_tf.formats.legacy.status import read_ratings
from mlagents_tf.formats.torch.archive import read_pt
from mlagents_tf.formats.torch.layouts import POLICY, is_before_0_26
from mlagents_tf.formats.torch.readers import source_of
from mlagents_tf.formats.torch.runs import torch_checkpoints
from mlagents_tf.formats.torch.source import TorchSource
from mlagents_tf.run.starts.warm_start import differences

logger = logging.getLogger(__name__)


class TorchCheckpoint(NamedTuple):
    root: dict[str, Any]
    source: TorchSource


class TorchRun:
    """The behaviors whose newest checkpoint is still a `.pt` file. `folders` has them by `file_name`."""

    def __init__(self, folders: dict[str, Path], logs: Path, config: Config) -> None:
        self.folders, self._config = folders, config
        self.ratings = read_ratings(logs) if folders else {}
        """Each behavior's Elo rating, as the PyTorch build saved it."""
        self._checkpoints: dict[str, TorchCheckpoint] = {}

    def checkpoint(self, name: str) -> TorchCheckpoint | None:
        """Reading it gives the behavior's settings the torch family."""
        key = file_name(name)
        if key in self.folders and key not in self._checkpoints:
            self._checkpoints[key] = checkpoint = _newest(self.folders[key])
            self._config.use_family(name, "torch", f"{name} resumes from {checkpoint.source.path}")
        return self._checkpoints.get(key)

    def restore(self, name: str, trainer: Trainer) -> Path | None:
        """Returns the file that was read, or None if the behavior has no such checkpoint."""
        if (checkpoint := self.checkpoint(name)) is None:
            return None
        del self._checkpoints[file_name(name)]
        _restore(name, trainer, checkpoint)
        if not trainer.is_on_policy and not self._config.checkpoint_settings.inference:
            logger.warning("%s starts with an empty replay buffer: the PyTorch build's is not read.", name)
        return checkpoint.source.path


def _newest(folder: Path) -> TorchCheckpoint:
    """The newest that can be read whole."""
    faults = []
    for path in torch_checkpoints(folder):
        try:
            root = read_pt(path)
            source = source_of(path, root)
        except InputError as error:
            faults.append(str(error))
            continue
        if is_before_0_26(root[POLICY]):
            raise InputError(
                f"{path} is from ML-Agents 0.25 or earlier, whose runs cannot be continued. Start a new run "
                f"from its weights: another --run-id, and --initialize-from {path}"
            )
        for fault in faults:
            logger.warning("%s Falling back to %s.", fault, path.name)
        return TorchCheckpoint(root, source)
    raise InputError(f"No checkpoint in {folder} can be read, so nothing was changed. {faults[0]}")


def _restore(name: str, trainer: Trainer, checkpoint: TorchCheckpoint) -> None:
    source, spec = checkpoint.source, trainer.actor.spec
    changes = [*differences(source, spec), *filter(None, [source.mismatch(spec.behavior.sensors)])]
    if source.shape.spec.trainer != spec.trainer:
        changes = [f"its trainer_type is {source.shape.spec.trainer}, not {spec.trainer}"]
    if changes:
        raise InputError(
            f"Cannot resume {source.path}, and nothing was changed: {'; '.join(changes)}. "
            "Put back what it was trained with, or start a new run under another --run-id."
        )
    source.weights_for(spec.behavior.sensors)  # Refuses layers that restoring would leave out.
    modules = checkpoint.root | source.modules
    trainer.continue_from(restore_from_torch(trainer.optimizer, modules, str(source.path)))
    logger.info("%s: resuming from %s at step %s.", name, source.path, f"{trainer.step:,}")
