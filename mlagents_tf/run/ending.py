"""One run of the loop, and saving it however it ends."""

import logging
from contextlib import closing

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import EditorStoppedError, MlAgentsError, SaveError
from mlagents_tf.envs.base import Environment
from mlagents_tf.metrics.progress import Progress
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.loop import Loop
from mlagents_tf.run.options import RunOptions, RunResult
from mlagents_tf.run.roster import Roster
from mlagents_tf.run.storage.archive import Archive
from mlagents_tf.run.storage.folder import RunFolder

logger = logging.getLogger(__name__)


def run_to_the_end(
    config: Config,
    env: Environment,
    folder: RunFolder,
    archive: Archive,
    options: RunOptions,
    interrupts: Interrupts,
) -> RunResult:
    progress = Progress()
    with closing(Roster(config, env, folder, archive, options, progress)) as roster:
        loop = Loop(config, env, roster, archive, options, interrupts)
        failure = None
        try:
            with progress:
                loop.run()
        except KeyboardInterrupt:
            interrupts.requested = True
        except EditorStoppedError as stop:
            logger.info("%s", stop)
            interrupts.requested = True
        except Exception as error:  # Whatever went wrong, days of training are still worth saving.
            failure = error

        started = [behavior for behavior in roster.behaviors.values() if behavior.is_open]
        if started and not config.checkpoint_settings.inference:
            try:
                loop.save(at_exit=True)
            except MlAgentsError as error:
                if failure is None or isinstance(failure, SaveError):  # Then this is the later word on it.
                    raise
                logger.error("%s", error)
        if failure is not None:
            raise failure
        if started:
            logger.info("%s", loop.timing.describe())
        reached = {behavior.name: behavior.step for behavior in started}
        return RunResult(folder.path, config.env_settings.seed, reached, archive.models, interrupts.requested)
