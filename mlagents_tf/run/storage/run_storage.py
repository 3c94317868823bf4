"""What a launch takes from its run folder, and the first thing that it writes there."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.config.schema import Config
from mlagents_tf.core.types import State
from mlagents_tf.run.starts.initial_weights import InitialWeights
from mlagents_tf.run.starts.resuming import SavedRun
from mlagents_tf.run.starts.warm_start import warm_start
from mlagents_tf.run.storage.cleanup import remove_partial_files, remove_run
from mlagents_tf.run.storage.configuration import ConfigurationFile
from mlagents_tf.run.storage.folder import RunFolder

logger = logging.getLogger(__name__)


class RunStorage:
    """With `resume`, the constructor reads the checkpoints, and refuses settings that do not fit them."""

    def __init__(self, folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
        self.folder, self._place, self._force = folder, config.checkpoint_settings, force
        self.initial_weights = InitialWeights(folder, config)
        self._configuration = ConfigurationFile(folder, resume)
        self.saved = SavedRun(folder, config, self._configuration.behaviors) if resume else None
        self.resumed: set[str] = set()
        """The behaviors that `restore` has found a checkpoint for."""
        self.began_from: dict[str, Path] = {}
        """By behavior: the checkpoint or model whose weights `restore` gave it."""
        self.changed_settings = self._configuration.changes

    @property
    def run_state(self) -> State | None:
        """The newest checkpoint's `Run.state()`."""
        return self.saved.run_state if self.saved else None

    @property
    def is_consistent(self) -> bool:
        return self.saved is None or self.saved.is_consistent

    def settle_settings(self, name: str) -> None:
        """Make the behavior's settings suit the initial weights that `restore` will find, if any."""
        if not (self.saved and (self.saved.checkpoint(name) or self.saved.torch_run.checkpoint(name))):
            self.initial_weights.shape_settings(name)

    def restore(self, name: str, trainer: Trainer) -> State | None:
        """Give a new trainer its checkpoint or its initial weights. Returns any saved `Behavior.state()`."""
        if self.saved and (path := self.saved.torch_run.restore(name, trainer)):
            self.resumed.add(name)
            self.began_from[name] = path
            return None
        if self.saved and (checkpoint := self.saved.restore(name, trainer)):
            self.resumed.add(name)
            self.began_from[name] = checkpoint.prefix
            return checkpoint.state["behavior"] if checkpoint.state else None
        initial, inference = self.initial_weights.of(name), self._place.inference
        if self.saved and not inference:
            self.folder.refuse_model_without_checkpoint(name)
        if self.saved or (inference and not initial):
            start = "plays untrained" if inference else "starts from step 0"
            logger.warning("%s has no checkpoint in %s, and %s.", name, self.folder.path, start)
        if initial:
            warm_start(trainer, name, initial.path, initial.source, trains=not inference)
            self.began_from[name] = initial.source.path
        return None

    def write_configuration(self, config: Config, behaviors: Iterable[str]) -> None:
        """Call before any other write, and when a behavior joins. Only now does --force remove a run."""
        if not self.folder.has_begun:
            remove_partial_files(self.folder)
            if self._force:
                remove_run(self.folder, self._configuration.behaviors)
        self._configuration.write(config, behaviors)
        self.folder.mark_begun()
