"""When a run is saved: at each behavior's `checkpoint_interval`, at `--save-freq`, and at the end."""

from mlagents_tf.config.schema import Config
from mlagents_tf.formats.locate import step_in_name
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.loop import Run
from mlagents_tf.run.storage.checkpoints import all_checkpoints
from mlagents_tf.run.storage.run_storage import RunStorage
from mlagents_tf.run.storage.saving import Saver


class CheckpointCallback(Callback):
    def __init__(self, config: Config, storage: RunStorage, saver: Saver, save_freq: int | None) -> None:
        self._storage, self._saver, self._save_freq = storage, saver, save_freq
        self._saves = storage.run_state["saves"] if storage.run_state else 0
        self._for_resuming = {
            "continues_models": bool(storage.saved and storage.saved.continues_models),
            "uncompressed_order": config.env_settings.uncompressed_order,
        }
        """What the next launch's `SavedRun` reads."""

    def on_behavior_start(self, behavior: Behavior) -> None:
        self._saver.add(behavior, has_checkpoint=behavior.name in self._storage.resumed)

    def on_step(self, run: Run) -> None:
        if self._is_due(run) and not run.finished:
            self._save(run, at_exit=False)

    def on_end(self, run: Run) -> None:
        self._save(run, at_exit=True)

    def _is_due(self, run: Run) -> bool:
        due = self._save_freq is not None and run.scene_steps % self._save_freq == 0
        for behavior, saved_step in self._saver.saved_steps.items():
            interval = behavior.settings.checkpoint_interval
            due |= behavior.step // interval > saved_step // interval
        return due

    def _save(self, run: Run, at_exit: bool) -> None:
        self._saves += 1
        self._saver.save(run.state() | {"saves": self._saves, **self._for_resuming}, at_exit)
        for behavior in run.behaviors:
            newest = all_checkpoints(self._storage.folder.behavior(behavior.name))[:1]
            if newest and step_in_name(newest[0]) == behavior.step:
                for callback in run.callbacks:
                    callback.on_checkpoint(behavior, newest[0])
