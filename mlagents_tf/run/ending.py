"""Stepping a run to its end, and saving it however it ends."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import EditorStoppedError, MlAgentsError, SaveError
from mlagents_tf.envs.base import Environment
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.callbacks.checkpoints import CheckpointCallback
from mlagents_tf.run.callbacks.launch import LaunchCallback
from mlagents_tf.run.callbacks.progress import ProgressCallback
from mlagents_tf.run.callbacks.tensorboard import TensorBoardCallback
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.loop import Run
from mlagents_tf.run.options import RunOptions, RunResult
from mlagents_tf.run.storage.run_storage import RunStorage
from mlagents_tf.run.storage.saving import Saver

logger = logging.getLogger(__name__)


def run_to_the_end(
    config: Config, env: Environment, storage: RunStorage, options: RunOptions, interrupts: Interrupts
) -> RunResult:
    with ExitStack() as stack:
        saver = stack.enter_context(closing(Saver(storage.folder)))
        callbacks: list[Callback] = [ProgressCallback()]
        if not config.checkpoint_settings.inference:
            callbacks += [
                LaunchCallback(config, env, storage, options),
                TensorBoardCallback(storage.folder),
                CheckpointCallback(config, storage, saver, options.save_freq),
            ]
        for callback in callbacks:
            stack.callback(callback.close)

        run, failure = None, None
        try:
            run = stack.enter_context(closing(Run(config, env, storage, options, interrupts, callbacks)))
            while not interrupts.requested and not run.finished:
                run.step()
        except KeyboardInterrupt:
            interrupts.request()
        except EditorStoppedError as stop:
            logger.info("%s", stop)
            interrupts.request()
        except Exception as error:  # Whatever went wrong, days of training are still worth saving.
            failure = error

        if run and run.behaviors:
            _end(run, callbacks, failure)
        if failure is not None:
            raise failure
        steps = {behavior.name: behavior.step for behavior in run.behaviors} if run else {}
        return RunResult(
            storage.folder.path,
            config.env_settings.seed,
            steps,
            saver.models,
            interrupts.requested,
            saver.nn_models,
        )


def _end(run: Run, callbacks: Sequence[Callback], failure: Exception | None) -> None:
    """An error here does not hide the `failure` that ended the run, unless both are failures to save."""
    try:
        for callback in callbacks:
            callback.on_end(run)
    except MlAgentsError as error:
        if failure is None or isinstance(failure, SaveError):
            raise
        logger.error("%s", error)
    if failure is None:
        logger.info("%s", run.timing.describe())
