"""`BEHAVIOR-STEP.onnx` beside each kept checkpoint, exported while training goes on.

The conversion is Python throughout, so on a thread it would take the GIL from training, and tf2onnx has
global state. It runs in a process of low priority instead, which only answers with bytes: every file is
written by the trainer, under its lock on the run.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from mlagents_tf.core import held
from mlagents_tf.core.children import Child
from mlagents_tf.core.errors import MlAgentsError, describe_error
from mlagents_tf.core.files import write_bytes
from mlagents_tf.core.types import SavedPolicy
from mlagents_tf.formats.sources import load_policy
from mlagents_tf.run.storage.checkpoint_files import is_ours, model_path
from mlagents_tf.run.storage.checkpoints import all_checkpoints
from mlagents_tf.run.storage.export_worker import convert

_WORKER = "mlagents_tf.cli.export_worker"
"""It tunes its process as the command line does, and then calls `export_worker.serve`."""
_IDLE_SECONDS = 20
"""The worker then ends, to give its memory back."""

logger = logging.getLogger(__name__)


class CheckpointModels:
    """A failure is only a warning: the checkpoint can be exported later."""

    def __init__(self) -> None:
        self._pending: dict[Path, SavedPolicy] = {}
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._worker: Child | None = None
        self._is_closed = False

    def export_later(self, policy: SavedPolicy, path: Path) -> None:
        with self._changed:
            self._pending[path] = policy
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="checkpoint models", daemon=True)
                self._thread.start()

    def remove(self, path: Path) -> None:
        """Whether or not it has been written yet."""
        with self._changed:
            self._pending.pop(path, None)
            held.remove(path)

    def close(self) -> None:
        """Drop what is pending. `export_missing` writes those models sooner than a starting worker would."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
            thread = self._thread
            if self._worker:
                self._worker.kill()
        if thread:
            thread.join()

    def _serve(self) -> None:
        # If the worker cannot start or dies, the next checkpoint starts another.
        with suppress(OSError, EOFError, pickle.UnpicklingError), _start_worker() as worker:
            assert worker.stdin and worker.stdout
            self._worker = worker
            try:
                while job := self._next_job():
                    path, policy = job
                    pickle.dump(policy, worker.stdin)
                    worker.stdin.flush()
                    result = pickle.load(worker.stdout)
                    with self._changed:
                        if self._pending.get(path) is policy:
                            del self._pending[path]
                            _write(path, result)
                return
            finally:
                worker.kill()
        with self._changed:
            if self._thread is threading.current_thread():
                self._thread = None

    def _next_job(self) -> tuple[Path, SavedPolicy] | None:
        """The newest, which will be pruned last. None ends the thread."""
        with self._changed:
            self._changed.wait_for(lambda: self._pending or self._is_closed, _IDLE_SECONDS)
            if self._pending and not self._is_closed:
                return next(reversed(self._pending.items()))
            self._thread = None
            return None


def export_missing(folder: Path, newest_model: Path | None) -> None:
    """Write each model that a kept checkpoint lacks. The current checkpoint's is a copy of `newest_model`."""
    for age, prefix in enumerate(all_checkpoints(folder)):
        if (path := model_path(prefix)) and not path.exists() and is_ours(prefix):
            try:
                _write(
                    path,
                    newest_model.read_bytes() if newest_model and not age else convert(load_policy(prefix)),
                )
            except (MlAgentsError, OSError) as error:
                _write(path, describe_error(error))


def _start_worker() -> Child:
    return Child(
        [sys.executable, "-m", _WORKER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": "-1"},
    )


def _write(path: Path, result: bytes | str) -> None:
    """`result` is the model, or why there is none."""
    if isinstance(result, bytes):
        try:
            return write_bytes(path, result)
        except OSError as error:
            result = error.strerror or str(error)
    logger.warning("%s was not written, but its checkpoint is whole: %s", path, result)
