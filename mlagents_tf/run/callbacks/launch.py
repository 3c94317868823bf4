"""Recording a launch: what it began from, and how far it came."""

import time
from contextlib import suppress

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.unity.transport.builds import find_executable
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.loop import Run
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.storage.launches import Launch, LaunchRecord, build_hash, describe_process
from mlagents_tf.run.storage.run_storage import RunStorage


class LaunchCallback(Callback):
    def __init__(self, config: Config, env: Environment, storage: RunStorage, options: RunOptions) -> None:
        self._env, self._storage, self._began = env, storage, time.monotonic()
        self._record: LaunchRecord | None = None
        settings = config.env_settings
        self._launch: Launch = describe_process() | {
            "engine": options.engine,
            "seed": settings.seed,
            "resumed": storage.saved is not None,
            "overrides": list(config.overrides),
            "changed_settings": storage.changed_settings,
            "env": settings.env_path,
            "num_envs": settings.num_envs,
            "build_sha256": None,
            "behaviors": {},
        }
        if settings.env_path and not settings.env_path.startswith(("task:", "gym:")):
            with suppress(InputError, OSError):  # A script may pass an environment of its own.
                self._launch["build_sha256"] = build_hash(find_executable(settings.env_path))

    def on_behavior_start(self, behavior: Behavior) -> None:
        settings, player = behavior.settings, self._env.player
        began_from = self._storage.began_from.get(behavior.name)
        self._launch["player"] = {"protocol": player.protocol, "package": player.unity_package}
        self._launch["behaviors"][behavior.name] = {
            "trainer_type": settings.trainer_type,
            "numerics": settings.numerics,
            "family": settings.switches.family,
            "corrections": settings.corrections,
            "device": "gpu" if behavior.trainer.session.uses_gpu else "cpu",
            "began_from": began_from and str(began_from),
            "first_step": behavior.step,
            "last_step": None,
        }
        self._record = self._record or LaunchRecord(self._storage.folder.logs)
        self._record.write(self._launch)

    def on_end(self, run: Run) -> None:
        for behavior in run.behaviors:
            self._launch["behaviors"][behavior.name]["last_step"] = behavior.step
        if self._record:
            self._record.write(self._launch | {"seconds": round(time.monotonic() - self._began, 1)})
