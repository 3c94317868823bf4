"""The one door between a run's behaviors and its folder: `fill`, `open`, `save` and `close`."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.core.types import State
from mlagents_tf.run.behavior import Behavior
from mlagents_tf.run.storage.checkpoint_files import index_path
from mlagents_tf.run.storage.cleanup import remove_partial_files, remove_run
from mlagents_tf.run.storage.configuration import ConfigurationFile
from mlagents_tf.run.storage.folder import RunFolder, checkpoint_folders
from mlagents_tf.run.storage.resuming import SavedRun
from mlagents_tf.run.storage.saving import Saver
from mlagents_tf.run.storage.warm_start import warm_start

logger = logging.getLogger(__name__)


class Archive:
    """Writes nothing until `open`. For its attributes, see `SavedRun` and `Saver`."""

    def __init__(self, folder: RunFolder, config: Config, resume: bool, force: bool) -> None:
        self._folder, self._place, self._force = folder, config.checkpoint_settings, force
        self._configuration = ConfigurationFile(folder.configuration, resume)
        self._saved = saved = SavedRun(folder, config, self._configuration.behaviors) if resume else None
        self._saver = Saver(folder)
        self._notes: State = {"continues_models": bool(saved and saved.continues_models)}
        """Saved with the run's state, for the next `SavedRun`."""
        self.run_state = saved.run_state if saved else None
        self.is_consistent = saved.is_consistent if saved else True
        self.legacy_lessons = saved.legacy_lessons if saved else {}
        self.uncompressed_order = saved.uncompressed_order if saved else None
        self.models = self._saver.models

    def fill(self, behavior: Behavior) -> None:
        """Give a new behavior its checkpoint, or else the weights that it is to start from."""
        if self._saved and self._saved.restore(behavior):
            self._saver.with_checkpoint.add(behavior.name)
            return
        source = self._initial_weights(behavior)
        if self._saved and not self._place.inference:
            self._folder.refuse_model_without_checkpoint(behavior.name)
        if self._saved or (self._place.inference and not source):
            start = "starts from step 0" if behavior.trains else "plays untrained"
            logger.warning("%s has no checkpoint in %s, and %s.", behavior.name, self._folder.path, start)
        if source:
            warm_start(behavior.trainer, behavior.name, source)

    def open(self, config: Config, behaviors: Iterable[str]) -> None:
        """Record the configuration, again whenever a behavior joins. Only now does --force remove a run."""
        if not self._folder.has_begun:
            remove_partial_files(self._folder)
            if self._force:
                remove_run(self._folder, self._configuration.behaviors)
        self._notes["uncompressed_order"] = config.env_settings.uncompressed_order
        self._configuration.write(config, behaviors)
        self._folder.has_begun = True

    def save(self, behaviors: Iterable[Behavior], run_state: State, at_exit: bool) -> None:
        """Checkpoint the behaviors. `at_exit` also exports their `models`."""
        self._saver.save(behaviors, run_state | self._notes, at_exit)

    def close(self) -> None:
        self._saver.close()

    def _initial_weights(self, behavior: Behavior) -> Path | None:
        """As in ML-Agents, a bare name in `init_path` is a file of the behavior in the initial run."""
        name, run_id = behavior.settings.init_path, self._place.initialize_from
        if run_id is None or (name and Path(name).name != name):
            return Path(name) if name else None
        runs = self._folder.counterparts(run_id)
        run = next(filter(_exists, runs), None)
        if name:
            folders = checkpoint_folders(run) if run else []
            own = [each for each in folders if split_team(each.name)[0] == file_name(behavior.name)]
            places = [folder / name for folder in (*own, *([run] if run else []), Path())]
            if found := next(filter(_exists, places), None):
                return found
        if run is None:
            raise InputError(
                f"--initialize-from {run_id}: there is no such run or file. Looked in {runs[0]} first."
            )
        if name:
            raise InputError(
                f"The init_path of {behavior.name}, {name}, is neither in {run / file_name(behavior.name)} "
                "nor in the working folder. Name a checkpoint there, such as model-500.ckpt, or give a path."
            )
        return run


def _exists(path: Path) -> bool:
    """As a file, a folder or a checkpoint's prefix."""
    return path.exists() or index_path(path).exists()
