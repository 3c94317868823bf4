"""What a launch takes from its run folder, and the first thing that it writes there."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.core.types import State
from mlagents_tf.formats.sources import read_source
from mlagents_tf.run.storage.checkpoint_files import index_path
from mlagents_tf.run.storage.cleanup import remove_partial_files, remove_run
from mlagents_tf.run.storage.configuration import ConfigurationFile
from mlagents_tf.run.storage.folder import RunFolder, checkpoint_folders, torch_folders
from mlagents_tf.run.storage.resuming import SavedRun
from mlagents_tf.run.storage.warm_start import warm_start

logger = logging.getLogger(__name__)


class RunStorage:
    """With `resume`, the constructor reads the checkpoints, and refuses settings that do not fit them."""

    def __init__(self, folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
        self.folder, self._place, self._force = folder, config.checkpoint_settings, force
        self._config = config
        self._configuration = ConfigurationFile(folder, resume)
        self.saved = SavedRun(folder, config, self._configuration.behaviors) if resume else None
        self.resumed: set[str] = set()
        """The behaviors that `restore` has found a checkpoint for."""

    @property
    def run_state(self) -> State | None:
        """The newest checkpoint's `Run.state()`."""
        return self.saved.run_state if self.saved else None

    @property
    def is_consistent(self) -> bool:
        return self.saved is None or self.saved.is_consistent

    def settle_family(self, name: str) -> None:
        """Give the behavior's settings the family of the weights that `restore` will find, if any."""
        if self.saved and (self.saved.checkpoint(name) or self.saved.torch_run.checkpoint(name)):
            return
        settings = self._config.section(name).settings
        if settings and (path := self._initial_weights(name, settings.init_path)):
            family = read_source(path, name).spec(()).family
            self._config.use_family(name, family, f"{name} starts from {path}")

    def restore(self, name: str, trainer: Trainer) -> State | None:
        """Give a new trainer its checkpoint or its initial weights. Returns any saved `Behavior.state()`."""
        if self.saved and self.saved.torch_run.restore(name, trainer):
            self.resumed.add(name)
            return None
        if self.saved and (checkpoint := self.saved.restore(name, trainer)):
            self.resumed.add(name)
            return checkpoint.state["behavior"] if checkpoint.state else None
        source, inference = self._initial_weights(name, trainer.settings.init_path), self._place.inference
        if self.saved and not inference:
            self.folder.refuse_model_without_checkpoint(name)
        if self.saved or (inference and not source):
            start = "plays untrained" if inference else "starts from step 0"
            logger.warning("%s has no checkpoint in %s, and %s.", name, self.folder.path, start)
        if source:
            warm_start(trainer, name, source)
        return None

    def write_configuration(self, config: Config, behaviors: Iterable[str]) -> None:
        """Call before any other write, and when a behavior joins. Only now does --force remove a run."""
        if not self.folder.has_begun:
            remove_partial_files(self.folder)
            if self._force:
                remove_run(self.folder, self._configuration.behaviors)
        self._configuration.write(config, behaviors)
        self.folder.mark_begun()

    def _initial_weights(self, behavior: str, name: str | None) -> Path | None:
        """As in ML-Agents, a bare `name` in `init_path` is a file of the behavior in the initial run."""
        run_id = self._place.initialize_from
        if run_id is None or (name and Path(name).name != name):
            return Path(name) if name else None
        runs = self.folder.counterparts(run_id)
        run = next(filter(_exists, runs), None)
        if name:
            folders = [*checkpoint_folders(run), *torch_folders(run)] if run else []
            own = [each for each in folders if split_team(each.name)[0] == file_name(behavior)]
            places = [folder / name for folder in (*own, *([run] if run else []), Path())]
            if found := next(filter(_exists, places), None):
                return found
        if run is None:
            raise InputError(
                f"--initialize-from {run_id}: there is no such run or file. Looked in {runs[0]} first."
            )
        if name:
            raise InputError(
                f"The init_path of {behavior}, {name}, is neither in {run / file_name(behavior)} "
                "nor in the working folder. Name a checkpoint there, such as model-500.ckpt, or give a path."
            )
        return run


def _exists(path: Path) -> bool:
    """As a file, a folder or a checkpoint's prefix."""
    return path.exists() or index_path(path).exists()
