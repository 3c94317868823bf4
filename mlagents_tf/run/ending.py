"""Stepping a run to its end, and saving it however it ends."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import EditorStoppedError, MlAgentsError, SaveError
from mlagents_tf.envs.base import Environment
from mlagents_tf.run import hooks
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.callbacks.checkpoints import CheckpointCallback
from mlagents_tf.run.callbacks.history import HistoryCallback
from mlagents_tf.run.callbacks.launch import LaunchCallback
from mlagents_tf.run.callbacks.progress import ProgressCallback
from mlagents_tf.run.callbacks.scores import ScoreCallback
from mlagents_tf.run.callbacks.tensorboard import TensorBoardCallback
from mlagents_tf.run.callbacks.user import UserCallbacks
from mlagents_tf.run.evaluation_env import EvaluationEnv
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.loop import Run
from mlagents_tf.run.options import RunOptions, RunResult, StopReason
from mlagents_tf.run.storage.run_storage import RunStorage
from mlagents_tf.run.storage.saving import Saver

logger = logging.getLogger(__name__)


def run_to_the_end(
    config: Config,
    env: Environment,
    storage: RunStorage,
    options: RunOptions,
    interrupts: Interrupts,
    evaluation_env: EvaluationEnv,
    user_callbacks: Sequence[hooks.Callback],
) -> RunResult:
    with ExitStack() as stack:
        saver = stack.enter_context(closing(Saver(storage.folder)))
        history, scores = HistoryCallback(), ScoreCallback(storage.folder, evaluation_env, interrupts)
        callbacks: list[Callback] = [ProgressCallback(), history]
        if not config.checkpoint_settings.inference:
            callbacks += [
                LaunchCallback(config, env, storage, options),
                TensorBoardCallback(storage.folder),
                *([scores] if evaluation_env.is_given or config.is_scored else []),
                CheckpointCallback(config, storage, saver, options.save_freq),
            ]
        if user_callbacks:
            callbacks.append(UserCallbacks(user_callbacks, config, storage.folder.path))
        for callback in callbacks:
            stack.callback(callback.close)

        run: Run | None = None
        failure: BaseException | None = None
        reason: StopReason | None = None
        try:
            run = stack.enter_context(closing(Run(config, env, storage, options, interrupts, callbacks)))
            for callback in callbacks:
                callback.on_start(run)
            while not interrupts.requested and not run.stop_reason and not run.finished:
                run.step()
            reason = run.stop_reason
        except KeyboardInterrupt:
            interrupts.request()
        except EditorStoppedError as stop:
            logger.info("%s", stop)
            reason = "editor"
        except (Exception, SystemExit) as error:  # Whatever went wrong, days of training are worth saving.
            failure = error

        if run:
            _end(run, callbacks, failure)
        if failure is not None:
            raise failure
        reason = "signal" if interrupts.requested else reason or "max_steps"
        return RunResult(
            storage.folder.path,
            config.env_settings.seed,
            {behavior.name: behavior.step for behavior in run.behaviors} if run else {},
            saver.models,
            reason in ("signal", "editor"),
            saver.nn_models,
            reason,
            history.rewards,
            history.evaluations,
            scores.best_models,
        )


def _end(run: Run, callbacks: Sequence[Callback], failure: BaseException | None) -> None:
    """Every callback ends, whatever another raises.

    An error here does not hide the `failure` that ended the run, unless both are failures to save.
    """
    errors: list[Exception] = []
    for callback in callbacks:
        if run.behaviors or isinstance(callback, UserCallbacks):
            try:
                callback.on_end(run)
            except Exception as error:
                errors.append(error)
    is_first = errors and (
        failure is None or (isinstance(failure, SaveError) and isinstance(errors[0], MlAgentsError))
    )
    for later in errors[1:] if is_first else errors:
        logger.error("%s", later if isinstance(later, MlAgentsError) else repr(later))
    if is_first:
        raise errors[0]
    if failure is None and run.behaviors:
        logger.info("%s", run.timing.describe())
