"""Train seeds on a Ray cluster. Their files come back through Ray, so the nodes need no shared disk."""

import contextlib
import functools
import logging
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mlagents_tf.core.errors import InputError, MlAgentsError
from mlagents_tf.tools.sweep.cleanup import RemoveOwnRun, clear_working_folder
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.seed import SeedOutcome, train_seed

try:
    import ray
except ModuleNotFoundError as error:
    raise InputError("--ray needs Ray. Run: pip install ray") from error

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CONNECT_SECONDS = 15


@contextlib.contextmanager
def connect(
    address: str, remove_own_run: RemoveOwnRun
) -> Iterator[Callable[[Experiment, int, Path, threading.Event], SeedOutcome]]:
    """Yield a stand-in for `train_seed` that runs on the cluster."""
    try:
        # Ray itself tries a wrong address for minutes.
        if match := re.fullmatch(r"(?:ray://)?([^:/]+):(\d{1,5})", address):
            socket.create_connection((match[1], int(match[2])), _CONNECT_SECONDS).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, ValueError, RuntimeError) as error:
        raise InputError(f"--ray {address}: cannot join the cluster: {error}") from error
    try:
        yield functools.partial(_train_remotely, remove_own_run)
    finally:
        ray.shutdown()


def _train_and_pack(experiment: Experiment, seed: int) -> tuple[SeedOutcome, str, bytes]:
    """On a node: the outcome, the node's id, and the working folder as a zip file."""
    # A cluster that a script started in the background ignores SIGINT, and then nothing could be cancelled.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32":  # Ray's workers block SIGINT, and the trainer would inherit that.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    with tempfile.TemporaryDirectory(prefix="mlagents-tf-", ignore_cleanup_errors=True) as scratch:
        work = Path(scratch) / "work"
        # Ray cancels a task with a KeyboardInterrupt, which stops the trainer as the event would.
        outcome = train_seed(experiment, seed, work, threading.Event())
        archive = Path(shutil.make_archive(str(work), "zip", work))
        return outcome, ray.get_runtime_context().get_node_id(), archive.read_bytes()


def _train_remotely(
    remove_own_run: RemoveOwnRun, experiment: Experiment, seed: int, work: Path, stop: threading.Event
) -> SeedOutcome:
    task: Any = ray.remote(_train_and_pack).options(num_cpus=1).remote(experiment, seed)
    while not ray.wait([task], timeout=_POLL_SECONDS)[0]:
        if stop.is_set():
            ray.cancel(task)
            break
    try:
        outcome, node, content = ray.get(task)
    except ray.exceptions.RayError as error:
        raise MlAgentsError(f"Ray reports: {str(error).strip().splitlines()[-1]}") from error
    logger.info("Seed %d ran on node %s.", seed, node[:8])
    clear_working_folder(work, remove_own_run)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        archive = Path(scratch) / "work.zip"
        archive.write_bytes(content)
        shutil.unpack_archive(archive, work)
    return outcome
