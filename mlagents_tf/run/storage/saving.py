"""Saving a run, the most valuable part first: every behavior's weights, then the models, then the buffers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import DivergedError, ExportError, MlAgentsError, SaveError, describe_error
from mlagents_tf.core.types import State
from mlagents_tf.export.nn.exporter import export_nn, why_not_nn
from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.export.unity.packages import loads_only_nn
from mlagents_tf.formats.legacy import buffer as legacy_buffer
from mlagents_tf.formats.legacy.frozen import FROZEN_NAME, write_frozen_graph
from mlagents_tf.formats.policy_file import write_policy_file
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.storage.buffer_file import write_buffer
from mlagents_tf.run.storage.checkpoint_files import buffer_path, model_path
from mlagents_tf.run.storage.checkpoint_models import CheckpointModels, export_missing
from mlagents_tf.run.storage.checkpoints import prune_checkpoints, save_checkpoint
from mlagents_tf.run.storage.compatibility import behavior_record, network_record
from mlagents_tf.run.storage.folder import RunFolder

logger = logging.getLogger(__name__)


class _HeldSaveError(SaveError):
    """Another program held on to a file that was being written. The next save may well succeed."""


class Saver:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._checkpoint_models = CheckpointModels()
        self._with_checkpoint: set[Behavior] = set()
        self.saved_steps: dict[Behavior, int] = {}
        """Each behavior's step when it was last saved, or else added."""
        self.models: dict[str, Path] = {}
        """By behavior, once saved at exit."""
        self.nn_models: dict[str, Path] = {}
        """Likewise, for a player that loads nothing else."""

    def add(self, behavior: Behavior, has_checkpoint: bool) -> None:
        """Include it in every `save` from now on."""
        self.saved_steps[behavior] = behavior.step
        if has_checkpoint:
            self._with_checkpoint.add(behavior)

    def save(self, run_state: State, at_exit: bool) -> None:
        """`at_exit` also exports the `models`. One behavior's failure does not stop the others' saves."""
        behaviors, failures = list(self.saved_steps), list[MlAgentsError]()
        saved: dict[Behavior, Path] = {}
        if at_exit:
            self.close()
        for behavior in behaviors:
            if behavior.has_diverged and behavior in self._with_checkpoint:
                # Its weights may be finite and yet be the cause. They must not replace good ones.
                step = self.saved_steps[behavior]
                logger.info("%s keeps its checkpoint of step %s.", behavior.name, f"{step:,}")
                continue
            with _collecting(failures):
                saved[behavior] = self._save_weights(behavior, run_state, at_exit)
        if at_exit and saved:
            steps = ", ".join(f"{behavior.name} at step {behavior.step:,}" for behavior in saved)
            logger.info("Saved %s in %s.", steps, self._folder.path)
        for behavior, prefix in saved.items():
            with _collecting(failures):
                self._export(behavior, prefix, at_exit)
        for behavior, prefix in saved.items():
            with _collecting(failures):
                if _saves_buffer(behavior, at_exit):
                    self._save_buffer(behavior, prefix)
                # Not after a failure: the older checkpoints then hold the only buffer.
                keep = behavior.settings.keep_checkpoints
                prune_checkpoints(prefix.parent, keep, self._checkpoint_models.remove)
                _save_legacy_buffer(behavior, prefix.parent)
        for behavior in behaviors if at_exit else ():
            export_missing(self._folder.behavior(behavior.name), self.models.get(behavior.name))
        if not at_exit and all(isinstance(each, _HeldSaveError) for each in failures):
            for failure in failures:
                logger.warning("%s Training goes on.", failure)
        elif failures:
            kind = ExportError if all(isinstance(each, ExportError) for each in failures) else SaveError
            raise kind("\n".join(map(str, failures)))

    def close(self) -> None:
        self._checkpoint_models.close()

    def _save_weights(self, behavior: Behavior, run_state: State, at_exit: bool) -> Path:
        trainer, folder = behavior.trainer, self._folder.behavior(behavior.name)
        state = {
            "name": behavior.name,
            "network": network_record(behavior.settings),
            "spec": behavior_record(behavior.spec),
            "behavior": behavior.state(with_episodes="environment" in run_state),
            "run": run_state,
            "at_exit": at_exit,
            "with_buffer": _saves_buffer(behavior, at_exit),
        }
        write_policy_file(folder, trainer.actor.spec, behavior.unity_package)
        prefix = save_checkpoint(folder, trainer.checkpoint_tensors(), state)
        self.saved_steps[behavior] = behavior.step
        self._with_checkpoint.add(behavior)
        return prefix

    def _export(self, behavior: Behavior, prefix: Path, at_exit: bool) -> None:
        policy, path = behavior.policy(), self._folder.model(behavior.name)
        if beside := model_path(prefix):
            try:  # The step may have been saved before, with other weights.
                self._checkpoint_models.remove(beside)
            except held.HeldError as error:
                logger.warning("%s It stays as it was.", describe_error(error))
            if not at_exit:
                self._checkpoint_models.export_later(policy, beside)
        if not at_exit or behavior.has_diverged:
            return
        try:
            path = pending.rewrite(path, partial(export_onnx, policy))
            if policy.spec.family == "tensorflow":
                pending.rewrite(prefix.with_name(FROZEN_NAME), partial(write_frozen_graph, policy))
            if loads_only_nn(policy.unity_package) and not why_not_nn(policy.spec):
                nn_model = self._folder.nn_model(behavior.name)
                self.nn_models[behavior.name] = pending.rewrite(nn_model, partial(export_nn, policy))
        except (MlAgentsError, OSError) as error:
            raise ExportError(
                f"{behavior.name} is saved, but could not be exported: {describe_error(error)}"
            ) from error
        self.models[behavior.name] = path

    def _save_buffer(self, behavior: Behavior, prefix: Path) -> None:
        try:
            write_buffer(buffer_path(prefix), behavior.trainer.buffer)
        except OSError as error:
            model = f", and its model is {self.models[behavior.name]}" if behavior.name in self.models else ""
            raise SaveError(
                f"Could not write {buffer_path(prefix)}: {error.strerror or error}. "
                f"Step {behavior.step:,} of {behavior.name} is saved without its buffer{model}."
            ) from error


@contextmanager
def _collecting(failures: list[MlAgentsError]) -> Iterator[None]:
    try:
        yield
    except (DivergedError, ExportError) as error:
        failures.append(error)
    except (SaveError, OSError) as error:
        if held.is_the_cause(error):
            failures.append(_HeldSaveError(f"{describe_error(error)} Have virus scanners skip the folder."))
        else:
            failures.append(SaveError(f"{describe_error(error)} Once the disk can be written to, --resume."))


def _saves_buffer(behavior: Behavior, at_exit: bool) -> bool:
    if behavior.has_diverged:  # What made a loss diverge may be in the buffer.
        return False
    return at_exit or behavior.trainer.saves_replay_buffer or behavior.trainer.is_on_policy


def _save_legacy_buffer(behavior: Behavior, folder: Path) -> None:
    spec, trainer = behavior.spec, behavior.trainer
    if (
        behavior.trainer.saves_replay_buffer
        and trainer.actor.spec.family == "tensorflow"
        and not behavior.has_diverged
        and not (spec.continuous and spec.branches)
    ):
        contents = trainer.buffer, spec, trainer.numerics.release
        path = folder / legacy_buffer.FILE_NAME
        pending.rewrite(path, lambda target: legacy_buffer.write_legacy_buffer(target, *contents))
