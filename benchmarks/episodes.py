"""Train in this process and keep every episode's return, for benchmarks that need many short runs."""

import logging
import multiprocessing
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.core.types import Actions, BehaviorSpec, Sampler
from mlagents_tf.envs.base import Environment, PlayerInfo, Report
from mlagents_tf.envs.make import make_env
from mlagents_tf.run.training import train
from mlagents_tf.tools.sweep.processes import free_ports

Job = TypeVar("Job")
Result = TypeVar("Result")


class Episode(NamedTuple):
    steps: int
    """Decisions by all agents so far."""
    seconds: float
    """Since the environment was made, so building and compiling the networks count."""
    total: float
    """With what its group earned while it lasted."""


class Trial(NamedTuple):
    config: Mapping[str, Any]
    env: str
    seed: int
    overrides: tuple[str, ...] = ()


class _Recorder:
    """Passes everything on to an environment of one behavior."""

    def __init__(self, env: Environment) -> None:
        self._env, self._began, self._steps = env, time.monotonic(), 0
        self._totals: defaultdict[int, float] = defaultdict(float)
        self.episodes: list[Episode] = []

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return self._env.specs

    @property
    def player(self) -> PlayerInfo:
        return self._env.player

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._env.set_parameters(parameters)

    def reset(self) -> Report:
        self._totals.clear()
        return self._record(self._env.reset())

    def send(self, actions: Mapping[str, Actions]) -> None:
        self._env.send(actions)

    def receive(self) -> Report:
        return self._record(self._env.receive())

    def close(self) -> None:
        self._env.close()

    def _record(self, report: Report) -> Report:
        for steps in report.steps.values():
            rewards = steps.reward if steps.group_reward is None else steps.reward + steps.group_reward
            for agent, reward, done in zip(steps.agent_id.tolist(), rewards.tolist(), steps.done.tolist()):
                self._totals[agent] += reward
                self._steps += not done
                if done:
                    self.episodes.append(
                        Episode(self._steps, time.monotonic() - self._began, self._totals.pop(agent))
                    )
        return report


def play(run: Trial) -> list[Episode]:
    logging.getLogger("mlagents_tf").setLevel(logging.ERROR)
    config = config_from_mapping(run.config, overrides=run.overrides)
    with tempfile.TemporaryDirectory() as folder:
        settings = EnvSettings(base_port=free_ports(1))
        with closing(
            _Recorder(make_env(run.env, seed=run.seed, settings=settings, log_dir=Path(folder)))
        ) as env:
            train(config, env, run_dir=folder, seed=run.seed)
    return env.episodes


def score(episodes: list[Episode]) -> float:
    """The mean return over the last tenth of the episodes."""
    return float(np.mean([episode.total for episode in episodes[-max(len(episodes) // 10, 1) :]]))


def in_workers(function: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Iterator[Result]:
    """Results in the order of `jobs`, each from a new process that starts with TensorFlow imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.preloaded"])
    with ProcessPoolExecutor(workers, context, max_tasks_per_child=1) as pool:
        yield from pool.map(function, jobs)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, through which the workers also share what XLA compiles. Not for timed runs."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={folder}")
        yield Path(folder)
