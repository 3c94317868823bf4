"""Run a sweep's unfinished seeds, several at a time."""

import contextlib
import dataclasses
import logging
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import filelock

from mlagents_tf.core import held
from mlagents_tf.core.errors import InputError, MlAgentsError, describe_error
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.core.names import require_usable
from mlagents_tf.core.stopping import on_stop_signals
from mlagents_tf.tools.sweep.cleanup import RemoveOwnRun, clear_working_folder
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.manifest import Manifest
from mlagents_tf.tools.sweep.seed import (
    LOG_FILE,
    SeedOutcome,
    can_resume,
    move_into,
    run_folder,
    run_name,
    train_seed,
)

logger = logging.getLogger(__name__)

_Train = Callable[[Experiment, int, Path, threading.Event], SeedOutcome]
_Attempt = Future[SeedOutcome | None]
_Ports = queue.SimpleQueue[int | None]
_LAST_PORT = 65535
_LOG_LINES_SHOWN = 5
_POLL_SECONDS = 0.05


class SweepResult(NamedTuple):
    finished: list[int]
    failed: list[int]
    interrupted: bool


def run_sweep(
    experiment: Experiment,
    seeds: Sequence[int],
    folder: Path,
    remove_own_run: RemoveOwnRun,
    *,
    jobs: int | None = None,
    ray_address: str | None = None,
    force: bool = False,
) -> SweepResult:
    """Train into `folder/seed-N`, to which a run is moved once it has finished.

    `jobs` seeds run at once: by default one locally, and on Ray as many as the cluster takes.
    """
    jobs = min(jobs or (len(seeds) if ray_address else 1), len(seeds))
    ports = _base_ports(experiment, jobs)
    with _backend(ray_address, remove_own_run) as train, _locked(folder), _stop_on_signals() as stop:
        manifest = Manifest(folder, experiment, remove_own_run, force=force)
        finished = [seed for seed in seeds if manifest.is_finished(seed)]
        if finished:
            logger.info("Already finished, and skipped: seed %s.", ", ".join(map(str, finished)))
        failed: list[int] = []
        with ThreadPoolExecutor(jobs) as pool:
            due = [seed for seed in seeds if seed not in finished]
            attempts = {
                pool.submit(_attempt, train, remove_own_run, experiment, seed, folder, ports, stop): seed
                for seed in due
            }
            try:
                for attempt in _as_completed(attempts):
                    if (outcome := attempt.result()) is not None:
                        manifest.record(attempts[attempt], outcome)
                        (failed if outcome.failure else finished).append(attempts[attempt])
            except BaseException:
                stop.set()
                raise
        return SweepResult(sorted(finished), sorted(failed), stop.is_set())


def _as_completed(attempts: Iterable[_Attempt]) -> Iterator[_Attempt]:
    """In short waits: on Windows no signal's handler runs during one."""
    running = set(attempts)
    while running:
        done, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
        yield from done


def _base_ports(experiment: Experiment, jobs: int) -> _Ports:
    """One for each seed that runs at once, counting up from the given one. A seed returns its own."""
    first = experiment.base_port
    if first is not None and not 0 < first <= _LAST_PORT + 1 - jobs * experiment.num_envs:
        raise InputError(
            f"The base port is {first}, and the sweep needs {jobs * experiment.num_envs} from there. "
            f"Give --base-port a number from 1 to {_LAST_PORT + 1 - jobs * experiment.num_envs}."
        )
    ports: _Ports = queue.SimpleQueue()
    for job in range(jobs):
        ports.put(None if first is None else first + job * experiment.num_envs)
    return ports


def _attempt(
    train: _Train,
    remove_own_run: RemoveOwnRun,
    experiment: Experiment,
    seed: int,
    folder: Path,
    ports: _Ports,
    stop: threading.Event,
) -> SeedOutcome | None:
    """None if the sweep was stopped first."""
    if stop.is_set():
        return None
    work = folder / f"{run_name(seed)}{PARTIAL_SUFFIX}"
    logger.info("Seed %d is training in %s.", seed, work)
    port = ports.get()
    try:
        if not can_resume(experiment, seed, work):
            clear_working_folder(work, remove_own_run)
        outcome = train(dataclasses.replace(experiment, base_port=port), seed, work, stop)
        if outcome.failure is None:
            move_into(run_folder(work, seed), folder / run_name(seed))
            _clear_after_finishing(work, remove_own_run)
    except (MlAgentsError, OSError) as error:
        outcome = SeedOutcome(describe_error(error))
    finally:
        ports.put(port)
    if outcome.failure is None:
        logger.info("Seed %d finished in %.0f s.", seed, outcome.seconds)
    elif stop.is_set():
        return None
    else:
        logger.error("Seed %d failed: %s.%s", seed, outcome.failure.rstrip("."), _log_ending(work / LOG_FILE))
    return outcome


def _clear_after_finishing(work: Path, remove_own_run: RemoveOwnRun) -> None:
    try:
        clear_working_folder(work, remove_own_run)
    except (InputError, OSError) as error:
        if not held.is_the_cause(error):
            raise
        logger.warning("Another program holds a file in %s. The run was copied, so delete that folder.", work)


def _log_ending(log: Path) -> str:
    if not log.exists():
        return ""
    lines = log.read_text("utf-8", "replace").strip().splitlines()[-_LOG_LINES_SHOWN:]
    return "\n    ".join([f" See {log}", *lines])


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    require_usable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another sweep is running in {folder}. Wait, or choose another --run-id.") from None
    with lock:
        yield


def _backend(
    ray_address: str | None, remove_own_run: RemoveOwnRun
) -> contextlib.AbstractContextManager[_Train]:
    if ray_address is None:
        return contextlib.nullcontext(train_seed)
    from mlagents_tf.tools.sweep.cluster import connect  # Ray is an extra.

    return connect(ray_address, remove_own_run)


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()

    def handle() -> None:
        logger.info("Stopping, once the running seeds have saved.")
        stop.set()

    with on_stop_signals(handle):
        yield stop
