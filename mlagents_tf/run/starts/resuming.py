"""What a resumed run finds in its folder, and giving that to each behavior."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mlagents_tf.algorithms.restoring import restore_parameters
from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.config.schema import Config
from mlagents_tf.core import pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import folder_name, split_team
from mlagents_tf.core.types import State
from mlagents_tf.envs.unity.wire.versions import misdeclares_image_order
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.legacy.status import read_lesson_numbers
from mlagents_tf.formats.policy_file import read_policy_file
from mlagents_tf.run.starts.torch_runs import TorchRun
from mlagents_tf.run.storage.buffer_file import read_buffer
from mlagents_tf.run.storage.checkpoint_files import buffer_path, saved_behavior
from mlagents_tf.run.storage.checkpoints import (
    Checkpoint,
    earlier_checkpoints,
    newest_checkpoint,
    read_checkpoint,
)
from mlagents_tf.run.storage.compatibility import (
    SENSOR_KINDS,
    behavior_record,
    network_record,
    require_unchanged,
    saved_family,
)
from mlagents_tf.run.storage.folder import RunFolder, checkpoint_folders
from mlagents_tf.run.storage.migration import migrated_behavior

logger = logging.getLogger(__name__)


class SavedRun:
    """Reads the checkpoints of the run's known behaviors at once, and refuses settings that do not fit.

    Any other folder may be a backup or another project's, and is read only if a behavior of its name appears.
    """

    def __init__(self, folder: RunFolder, config: Config, recorded_behaviors: Iterable[str]) -> None:
        self._config = config
        self._folders = _by_behavior(checkpoint_folders(folder.path))
        names = [*recorded_behaviors, *config.sections]
        named = {self._key(name): name for name in names}
        self._checkpoints: dict[str, Checkpoint] = {}
        for key, path in self._folders.items():
            name = named.get(key) or saved_behavior(path)
            if name is not None and self._key(name) == key:
                self._checkpoints[key] = self._read(path, name)
        self._take_earlier_if_exact()
        unsaved = _by_behavior(folder.torch_folders()).items()
        self.torch_run = TorchRun({k: v for k, v in unsaved if k not in self._folders}, folder.logs, config)
        for name in names:
            self.torch_run.checkpoint(name)

        states = [each.state for each in self._checkpoints.values() if each.state]
        self.run_state: State | None = max(
            (s["run"] for s in states), key=lambda run: run["saves"], default=None
        )
        """What the newest checkpoint knows of the whole run."""
        self.is_consistent = len({state["run"]["saves"] for state in states}) <= 1
        """Every behavior was saved at the same moment."""
        is_official = bool(self._folders or self.torch_run.folders) and not states
        self.legacy_lessons = read_lesson_numbers(folder.logs) if is_official else {}
        self.continues_models = (
            self.run_state.get("continues_models", False)
            if self.run_state
            else not (self._checkpoints or self.torch_run.folders)
        ) and bool(folder.legacy_folders())
        """The run began in an old `models/ID`, where a late behavior may still have its checkpoint."""
        if self.continues_models:
            self._folders = _by_behavior(folder.legacy_folders()) | self._folders
        self.uncompressed_order = self._uncompressed_order()
        """How the run has read uncompressed images, if that is known."""

    def _key(self, name: str) -> str:
        return folder_name(name, self._folders)

    def _read(self, folder: Path, name: str) -> Checkpoint:
        checkpoint = newest_checkpoint(folder)
        self._config.use_family(
            name, saved_family(checkpoint.state), f"{name} resumes from {checkpoint.prefix}"
        )
        if checkpoint.state:
            settings = self._config.for_late_behavior(name)
            require_unchanged(checkpoint.prefix, checkpoint.state["network"], network_record(settings))
        return checkpoint

    def _take_earlier_if_exact(self) -> None:
        """After a kill before a periodic checkpoint's buffer, a built-in task goes back one checkpoint.

        From there it repeats the same steps, so the run still equals an unbroken one.
        """
        checkpoints = self._checkpoints
        saves = max((each.state["run"]["saves"] for each in checkpoints.values() if each.state), default=0)
        if self._config.checkpoint_settings.inference or not any(map(_was_cut_off, checkpoints.values())):
            return
        earlier = {}
        for key, checkpoint in checkpoints.items():
            with suppress(InputError):
                for prefix in (checkpoint.prefix, *earlier_checkpoints(checkpoint.prefix)):
                    found = read_checkpoint(prefix)
                    if found.state and found.state["run"]["saves"] < saves and not _was_cut_off(found):
                        earlier[key] = found
                        break
        if earlier.keys() == checkpoints.keys() and all(
            buffer_path(earlier[key].prefix).exists() for key in earlier if _was_cut_off(checkpoints[key])
        ):
            self._checkpoints = earlier

    def _uncompressed_order(self) -> str | None:
        if self.run_state is None:  # The PyTorch build reads an image in the order that it declares.
            return "declared" if self.torch_run.folders else None
        if "uncompressed_order" in self.run_state:
            return str(self.run_state["uncompressed_order"])
        return "declared" if any(map(_may_have_misread_images, self._checkpoints.values())) else "auto"

    def checkpoint(self, name: str) -> Checkpoint | None:
        """Reading it gives the behavior's settings its family."""
        key = self._key(name)
        if key in self._folders and key not in self._checkpoints:
            self._checkpoints[key] = self._read(self._folders[key], name)
        return self._checkpoints.get(key)

    def restore(self, name: str, trainer: Trainer) -> Checkpoint | None:
        """Load the behavior's checkpoint into its trainer. None if it has none."""
        if (checkpoint := self.checkpoint(name)) is None:
            return None
        del self._checkpoints[self._key(name)]
        prefix = checkpoint.prefix
        if checkpoint.state:
            require_unchanged(prefix, _saved_behavior_record(checkpoint), behavior_record(trainer.behavior))
            checkpoint.state["behavior"] = migrated_behavior(checkpoint.state, trainer.behavior)
        restore_parameters(trainer.optimizer, checkpoint.tensors, str(prefix), _saved_signals(checkpoint))
        if checkpoint.state:
            trainer.load_state(checkpoint.state["behavior"]["trainer"])
        else:
            trainer.continue_from(int(checkpoint.tensors["global_step"]))
        if not self._config.checkpoint_settings.inference:
            _restore_buffer(name, trainer, checkpoint)
        logger.info("%s: resuming from %s at step %s.", name, prefix, f"{trainer.step:,}")
        return checkpoint


def _by_behavior(folders: list[Path]) -> dict[str, Path]:
    """The first folder of each name. Some releases of ML-Agents put the team in it."""
    return {split_team(folder.name)[0]: folder for folder in reversed(folders)}


def _saved_signals(checkpoint: Checkpoint) -> list[str]:
    """In the order of the config that it was saved with. Empty if the legacy trainer wrote it."""
    return checkpoint.state["network"]["reward_signals"].split(", ") if checkpoint.state else []


def _was_cut_off(checkpoint: Checkpoint) -> bool:
    """A kill came before its buffer was written, in an environment that can repeat its steps."""
    state = checkpoint.state or {}
    is_repeatable = state.get("with_buffer") and not state["at_exit"] and "environment" in state["run"]
    return bool(is_repeatable) and not buffer_path(checkpoint.prefix).exists()


def _saved_behavior_record(checkpoint: Checkpoint) -> State:
    """A state of version 1 has only the vector sensors' total size, but `policy.json` has each."""
    assert checkpoint.state
    with suppress(InputError):
        if recorded := read_policy_file(checkpoint.prefix.parent):
            record = behavior_record(recorded[0].behavior)
            del record[SENSOR_KINDS]  # Version 1 knew no goals.
            return record | checkpoint.state["spec"]
    return checkpoint.state["spec"]


def _may_have_misread_images(checkpoint: Checkpoint) -> bool:
    """Version 1 always read images in the order that the Unity package declared, even a wrong one."""
    if not checkpoint.state or not checkpoint.state["spec"]["cameras"]:
        return False
    with suppress(InputError):
        if recorded := read_policy_file(checkpoint.prefix.parent):
            return misdeclares_image_order(recorded[1])
    return True


def _restore_buffer(name: str, trainer: Trainer, checkpoint: Checkpoint) -> None:
    prefix = checkpoint.prefix
    # An on-policy buffer holds returns for the signals that it was collected with, and no others.
    is_usable = not trainer.is_on_policy or trainer.optimizer.signals.keys() <= set(
        _saved_signals(checkpoint)
    )
    if checkpoint.state and is_usable and read_buffer(buffer_path(prefix), trainer.buffer, trainer.behavior):
        return
    trainer.drop()  # Its unfinished episodes point at rows of the buffer that was not restored.
    if trainer.is_on_policy:
        return
    for earlier in earlier_checkpoints(prefix) if checkpoint.state else ():
        if read_buffer(buffer_path(earlier), trainer.buffer, trainer.behavior):
            logger.warning("%s has no replay buffer, so that of %s is used.", prefix, earlier.name)
            return
    if (legacy := pending.newest(prefix.with_name(legacy_buffer.FILE_NAME))).exists():
        legacy_buffer.read_legacy_buffer(
            legacy, trainer.buffer, trainer.behavior, trainer.actor.spec.memory_size
        )
    if not len(trainer.buffer):
        logger.warning("%s has no saved replay buffer, so it starts with an empty one.", name)
