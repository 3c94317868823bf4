"""Waiting for several players at once, replacing those that fail, and ending them all."""

import time
from contextlib import ExitStack
from pathlib import Path

from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.machine import core_count
from mlagents_tf.envs.unity.transport.builds import find_executable
from mlagents_tf.envs.unity.transport.connection import Connection, Setup
from mlagents_tf.envs.unity.transport.event_loop import EventLoop
from mlagents_tf.envs.unity.transport.workers import BuildWorker, EditorWorker, Worker

_CHECK_SECONDS = 0.05
"""How often processes are checked. Also the longest that a wait delays a signal."""
_LAST_CALL_SECONDS = 2.0
"""At the end, how long a player may take over its step before it is killed."""
_EXIT_SECONDS = 10.0
"""How long a player that was told to stop may take to write its files."""
_LAST_PORT = 65535
_BUILDS_FOR_TURNS = 4
"""From so many on, builds take turns: each alone, until there are more builds than `_MOST_GROUPS`."""
_MOST_GROUPS = 8
"""Each costs a call of the policy, and more builds than this keep the trainer busy in any case."""


def turn_groups(settings: EnvSettings) -> list[slice]:
    """The workers of each turn. They never depend on the machine or on timing, so a seed has one result."""
    builds = settings.num_envs
    count = min(settings.env_groups or (_MOST_GROUPS if builds >= _BUILDS_FOR_TURNS else 1), builds)
    if settings.asynchronous:
        count = 1
    return [slice(builds * turn // count, builds * (turn + 1) // count) for turn in range(count)]


class Pool:
    def __init__(self, build: str | None, setup: Setup, settings: EnvSettings, log_dir: Path | None) -> None:
        self._events = EventLoop(polls=core_count() > settings.num_envs)
        self._timeout = settings.timeout_wait
        self._workers: list[Worker] = []
        self._lost: list[int] = []
        self._next_check = 0.0
        try:
            self._start(build, setup, settings, log_dir)
        except BaseException:
            self.close()
            raise

    def _start(self, build: str | None, setup: Setup, settings: EnvSettings, log_dir: Path | None) -> None:
        if build is None:
            if settings.num_envs > 1:
                raise InputError("--num-envs above 1 needs a build: there is only one editor. Pass --env.")
            self._workers.append(EditorWorker(self._events, setup, settings))
            return
        executable = find_executable(build)
        if not 0 < settings.base_port <= _LAST_PORT + 1 - settings.num_envs:
            raise InputError(
                f"--base-port {settings.base_port} with --num-envs {settings.num_envs} "
                f"needs ports outside 1 to {_LAST_PORT}."
            )
        for index in range(settings.num_envs):
            self._workers.append(BuildWorker(self._events, setup, settings, executable, index, log_dir))

    @property
    def connections(self) -> list[Connection]:
        return [worker.connection for worker in self._workers]

    def wait(self, *, for_all: bool, group: slice = slice(None)) -> list[Connection]:
        """Those of the group that have observations, in worker order: all of them, or at least one."""
        workers = self._workers[group]
        needed = len(workers) if for_all else 1
        if not for_all:
            self._drain(0)
        while True:
            if time.monotonic() > self._next_check:
                self._replace_failed()
            ready = []
            for worker in workers:
                connection = worker.connection
                connection.take_calls()
                if connection.output is not None:
                    ready.append(connection)
            if len(ready) >= needed:
                return ready
            self._events.handle_next(_CHECK_SECONDS)

    def take_lost(self) -> tuple[int, ...]:
        """The players that were replaced since this was last asked."""
        lost, self._lost = self._lost, []
        return tuple(lost)

    def close(self) -> None:
        workers, self._workers = self._workers, []
        with ExitStack() as stack:  # A second Ctrl-C cuts the wait short, but still ends every player.
            stack.callback(self._events.close)
            for worker in workers:
                stack.callback(worker.close)
            self._dismiss([worker for worker in workers if worker.connection.has_connected])

    def _drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._events.handle_next(max(0, deadline - time.monotonic())):
            pass

    def _replace_failed(self) -> None:
        if any(worker.connection.silent_seconds > self._timeout for worker in self._workers):
            self._drain(0.2)  # Its call may have been waiting while the trainer was busy or suspended.
        for worker in self._workers:
            connection = worker.connection
            connection.take_calls()
            fault = worker.fault()
            if fault is not None or connection.silent_seconds > self._timeout:
                worker.restart(fault)
                self._lost.append(connection.number)
        self._next_check = time.monotonic() + _CHECK_SECONDS

    def _dismiss(self, workers: list[Worker]) -> None:
        started = time.monotonic()
        told: set[Worker] = set()

        def is_worth_waiting_for(worker: Worker) -> bool:
            connection, waited = worker.connection, time.monotonic() - started
            if connection.dismiss() or connection.has_quit:
                told.add(worker)
            if worker in told:
                is_leaving = connection.server.is_answering or not worker.has_exited()
                return is_leaving and waited < _EXIT_SECONDS
            is_hung = connection.silent_seconds > self._timeout
            return waited < _LAST_CALL_SECONDS and not is_hung and worker.fault() is None

        while workers := [worker for worker in workers if is_worth_waiting_for(worker)]:
            self._events.handle_next(0.01)
