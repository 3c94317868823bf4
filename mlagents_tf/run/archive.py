"""Between a run's behaviors and its folder: what they start from, and what is saved and exported."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mlagents_tf.config.schema import Config, SACSettings
from mlagents_tf.core.errors import InputError, MlAgentsError
from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.core.policy_file import write_policy_file
from mlagents_tf.core.types import State
from mlagents_tf.export.exporter import export_onnx
from mlagents_tf.export.frozen import FROZEN_NAME, write_frozen_graph
from mlagents_tf.learner.restoring import restore_variables
from mlagents_tf.run import legacy_buffer
from mlagents_tf.run.behavior import Behavior
from mlagents_tf.run.checkpoints import Checkpoint, newest_buffer, newest_checkpoint, save_checkpoint
from mlagents_tf.run.compatibility import behavior_record, network_record, require_unchanged
from mlagents_tf.run.folder import RunFolder
from mlagents_tf.run.warm_start import warm_start

logger = logging.getLogger(__name__)


class Archive:
    """With `resume`, reads each behavior's newest checkpoint at once, and refuses settings that do not fit."""

    def __init__(self, folder: RunFolder, config: Config, resume: bool) -> None:
        self._folder, self._config, self._resume = folder, config, resume
        self._checkpoints: dict[str, Checkpoint] = {}
        for name, path in (folder.saved_behaviors() if resume else {}).items():
            self._checkpoints.setdefault(split_team(name)[0], newest_checkpoint(path))
        states = [each.state for each in self._checkpoints.values() if each.state]
        for checkpoint in self._checkpoints.values():
            if state := checkpoint.state:
                settings = config.for_late_behavior(state["name"])
                require_unchanged(checkpoint.prefix, state["network"], network_record(settings))
        self.run_state: State | None = max(
            (s["run"] for s in states), key=lambda run: run["saves"], default=None
        )
        """What the newest checkpoint knows of the whole run."""
        self.is_consistent = all(state["run"]["saves"] == states[0]["run"]["saves"] for state in states)
        """Every behavior was saved at the same moment."""

    def fill(self, behavior: Behavior) -> None:
        """Give a new behavior its checkpoint, or else the weights that it is to start from."""
        if checkpoint := self._checkpoints.pop(file_name(behavior.name), None):
            self._restore(behavior, checkpoint)
            logger.info(
                "%s: resuming from %s at step %s.", behavior.name, checkpoint.prefix, f"{behavior.step:,}"
            )
            return
        if self._resume:
            logger.warning(
                "%s has no checkpoint in %s, and starts from step 0.", behavior.name, self._folder.path
            )
        if source := behavior.settings.init_path or self._initial_run():
            warm_start(behavior, Path(source))

    def _initial_run(self) -> Path | None:
        if (run_id := self._config.checkpoint_settings.initialize_from) is None:
            return None
        places = self._folder.counterparts(run_id)
        if (found := next((path for path in places if path.exists() or _is_prefix(path)), None)) is None:
            raise InputError(
                f"--initialize-from {run_id}: there is no such run or file. Looked in {places[0]} first."
            )
        return found

    def _restore(self, behavior: Behavior, checkpoint: Checkpoint) -> None:
        trainer, prefix = behavior.trainer, checkpoint.prefix
        if checkpoint.state:
            require_unchanged(prefix, checkpoint.state["spec"], behavior_record(behavior.spec))
        restore_variables(trainer.optimizer, checkpoint.tensors, str(prefix))
        if checkpoint.state:
            behavior.load_state(checkpoint.state["behavior"])
        else:
            trainer.continue_from(int(checkpoint.tensors["global_step"]))
        if not behavior.trains:
            return
        buffer, is_own = (newest_buffer(prefix) if checkpoint.state else None) or (None, False)
        legacy = prefix.with_name(legacy_buffer.FILE_NAME)
        if buffer:
            trainer.buffer.load_state(buffer)
        elif behavior.settings.trainer_type == "sac" and legacy.exists():
            legacy_buffer.read_legacy_buffer(
                legacy, trainer.buffer, behavior.spec, trainer.actor.spec.memory_size
            )
        if not is_own:
            trainer.drop()  # Its links point at rows that are not there.
        if behavior.settings.trainer_type == "sac" and not len(trainer.buffer):
            logger.warning("%s has no saved replay buffer, so it starts with an empty one.", behavior.name)

    def save(self, behavior: Behavior, run_state: State, at_exit: bool) -> None:
        settings, trainer, folder = behavior.settings, behavior.trainer, self._folder.behavior(behavior.name)
        hyperparameters = settings.hyperparameters
        on_request = isinstance(hyperparameters, SACSettings) and hyperparameters.save_replay_buffer
        with_buffer = at_exit or on_request or settings.trainer_type == "ppo"
        state = {
            "name": behavior.name,
            "network": network_record(settings),
            "spec": behavior_record(behavior.spec),
            "behavior": behavior.state(),
            "run": run_state,
        }
        write_policy_file(folder, trainer.actor.spec, behavior.unity_package)
        buffer = trainer.buffer.state() if with_buffer else None
        save_checkpoint(folder, trainer.runtime, behavior.step, state, buffer, settings.keep_checkpoints)
        if on_request and not (behavior.spec.continuous and behavior.spec.branches):
            path = folder / legacy_buffer.FILE_NAME
            legacy_buffer.write_legacy_buffer(path, trainer.buffer, behavior.spec, trainer.numerics.release)

    def export(self, behaviors: Iterable[Behavior]) -> dict[str, Path]:
        """One behavior's failure costs no other its model."""
        models, failures = {}, []
        for behavior in behaviors:
            policy, path = behavior.policy(), self._folder.model(behavior.name)
            try:
                export_onnx(policy, path)
                write_frozen_graph(policy, self._folder.behavior(behavior.name) / FROZEN_NAME)
                models[behavior.name] = path
            except (MlAgentsError, OSError) as error:
                failures.append(f"{behavior.name} is saved, but could not be exported: {error}")
        if failures:
            raise MlAgentsError("\n".join(failures))
        return models


def _is_prefix(path: Path) -> bool:
    return path.with_name(f"{path.name}.index").exists()
