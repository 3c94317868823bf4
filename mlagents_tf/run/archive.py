"""Between a run's behaviors and its folder: what they start from, and what is saved and exported."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mlagents_tf.config.schema import Config, SACSettings
from mlagents_tf.core.errors import (
    DivergedError,
    ExportError,
    InputError,
    MlAgentsError,
    SaveError,
    describe_error,
)
from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.core.policy_file import write_policy_file
from mlagents_tf.core.types import State
from mlagents_tf.export.exporter import export_onnx
from mlagents_tf.export.frozen import FROZEN_NAME, write_frozen_graph
from mlagents_tf.learner.restoring import restore_variables
from mlagents_tf.run import legacy_buffer
from mlagents_tf.run.behavior import Behavior
from mlagents_tf.run.checkpoints import (
    Checkpoint,
    earlier_buffer,
    newest_checkpoint,
    read_buffer,
    save_checkpoint,
)
from mlagents_tf.run.compatibility import behavior_record, network_record, require_unchanged
from mlagents_tf.run.folder import RunFolder
from mlagents_tf.run.legacy_status import read_lesson_numbers
from mlagents_tf.run.warm_start import warm_start

logger = logging.getLogger(__name__)


class Archive:
    """With `resume`, reads each behavior's checkpoint at once, and refuses settings that do not fit."""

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
        self.legacy_lessons = read_lesson_numbers(folder.logs) if self._checkpoints and not states else {}
        self._with_checkpoint: set[str] = set()

    def fill(self, behavior: Behavior) -> None:
        """Give a new behavior its checkpoint, or else the weights that it is to start from."""
        if checkpoint := self._checkpoints.pop(file_name(behavior.name), None):
            self._restore(behavior, checkpoint)
            self._with_checkpoint.add(behavior.name)
            logger.info(
                "%s: resuming from %s at step %s.", behavior.name, checkpoint.prefix, f"{behavior.step:,}"
            )
            return
        source = behavior.settings.init_path or self._initial_run()
        if self._resume and not self._config.checkpoint_settings.inference:
            self._folder.refuse_model_without_checkpoint(behavior.name)
        if self._resume or (self._config.checkpoint_settings.inference and not source):
            start = "starts from step 0" if behavior.trains else "plays untrained"
            logger.warning("%s has no checkpoint in %s, and %s.", behavior.name, self._folder.path, start)
        if source:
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
        if behavior.trains:
            _restore_buffer(behavior, checkpoint)

    def save(self, behaviors: Iterable[Behavior], run_state: State, at_exit: bool) -> None:
        """One behavior's failure costs no other its checkpoint."""
        failures = []
        for behavior in behaviors:
            if behavior.has_diverged and behavior.name in self._with_checkpoint:
                # Its weights may be finite and yet be the cause. They must not replace good ones.
                logger.info("%s keeps its checkpoint of step %s.", behavior.name, f"{behavior.saved_step:,}")
                continue
            try:
                self._save(behavior, run_state, at_exit)
            except DivergedError as error:
                failures.append(str(error))
            except (SaveError, OSError) as error:
                failures.append(f"{describe_error(error)} Once the disk can be written to, --resume.")
        if failures:
            raise SaveError("\n".join(failures))

    def _save(self, behavior: Behavior, run_state: State, at_exit: bool) -> None:
        settings, trainer, folder = behavior.settings, behavior.trainer, self._folder.behavior(behavior.name)
        state = {
            "name": behavior.name,
            "network": network_record(settings),
            "spec": behavior_record(behavior.spec),
            "behavior": behavior.state(with_episodes="environment" in run_state),
            "run": run_state,
        }

        def write(buffer: State | None) -> None:
            save_checkpoint(folder, trainer.runtime, behavior.step, state, buffer, settings.keep_checkpoints)
            behavior.saved_step = behavior.step
            self._with_checkpoint.add(behavior.name)

        hyperparameters = settings.hyperparameters
        on_request = isinstance(hyperparameters, SACSettings) and hyperparameters.save_replay_buffer
        write_policy_file(folder, trainer.actor.spec, behavior.unity_package)
        # What made a loss diverge may be in the buffer.
        if behavior.has_diverged or not (at_exit or on_request or settings.trainer_type == "ppo"):
            write(None)
            return
        try:
            write(trainer.buffer.state())
        except SaveError as error:
            write(None)  # There may still be room for the weights.
            raise SaveError(f"{error} The same step was then saved without its buffer.") from error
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
                failures.append(
                    f"{behavior.name} is saved, but could not be exported: {describe_error(error)}"
                )
        if failures:
            raise ExportError("\n".join(failures))
        return models


def _restore_buffer(behavior: Behavior, checkpoint: Checkpoint) -> None:
    trainer, prefix = behavior.trainer, checkpoint.prefix
    if checkpoint.state and (own := read_buffer(prefix)):
        trainer.buffer.load_state(own)
        return
    trainer.drop()  # Its links point at rows that are not there.
    if behavior.settings.trainer_type == "ppo":  # It must not learn from an earlier policy's steps.
        return
    if checkpoint.state and (earlier := earlier_buffer(prefix)):
        trainer.buffer.load_state(earlier)
    elif (legacy := prefix.with_name(legacy_buffer.FILE_NAME)).exists():
        legacy_buffer.read_legacy_buffer(
            legacy, trainer.buffer, behavior.spec, trainer.actor.spec.memory_size
        )
    if not len(trainer.buffer):
        logger.warning("%s has no saved replay buffer, so it starts with an empty one.", behavior.name)


def _is_prefix(path: Path) -> bool:
    return path.with_name(f"{path.name}.index").exists()
