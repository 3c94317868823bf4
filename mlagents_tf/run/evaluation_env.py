"""The second environment, in which a run's policies are evaluated."""

import dataclasses
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator
from mlagents_tf.envs.base import Environment
from mlagents_tf.envs.make import is_built_in
from mlagents_tf.envs.opening import EnvOpener


class EvaluationEnv:
    """`eval_env`, or else another of the kind that trains. Make it once the training one is open.

    It is opened anew and with one seed for each evaluation, so that scores compare, across a resume too.
    """

    def __init__(self, config: Config, opener: EnvOpener, env: Any, eval_env: Any) -> None:
        self._opener, self._engine = opener, config.engine_settings
        self.is_given = eval_env is not None
        settings = config.env_settings
        self._source = eval_env if self.is_given else settings.env_path if env is None else env
        self.seed = int(generator(settings.seed, "evaluation").integers(2**30))
        arguments = () if self.is_given and is_built_in(eval_env) else settings.env_args
        self._settings = dataclasses.replace(
            settings, seed=self.seed, num_envs=1, asynchronous=False, env_args=arguments
        )
        if isinstance(eval_env, str):  # A wrong name is refused before the run folder is written to.
            with self.open():
                pass

    def why_not(self) -> str | None:
        """With the remedy. None if it can be opened."""
        if self._source is None:
            return "The Unity editor runs only one scene. Give --eval-env a build."
        if not self.is_given and not isinstance(self._source, str):
            try:
                with self.open():
                    pass
            except InputError as error:
                return f"{error} Or pass eval_env."
        return None

    @contextmanager
    def open(self) -> Iterator[Environment]:
        settings = self._settings
        if isinstance(self._source, str) and not is_built_in(self._source):
            settings = dataclasses.replace(settings, base_port=_free_port())
        # A user's environment may draw from the global generators, whose sequence belongs to training.
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            with self._opener.open(self._source, settings, self._engine) as env:
                yield env
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _free_port() -> int:
    """The one after the run's own may be the first of another run."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
