"""The run folder: who may use it, and where its parts are."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mlagents_tf import __version__
from mlagents_tf.config.dump import as_yaml
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import PARTIAL_SUFFIX, write_text
from mlagents_tf.core.names import file_name

CONFIGURATION_NAME = "configuration.yaml"
_LOCK_NAME = "trainer.lock"
_BEHAVIOR_FILES = (
    "checkpoint",
    "*.ckpt.*",
    "events.out.tfevents.*",
    "policy.json",
    "*_graph_def.pb",
    "last_replay_buffer.hdf5",
)


def run_path(results_dir: str, run_id: str) -> Path:
    """A run id may name a subfolder, as in `sweep/seed-1`, but never leads out of the results folder."""
    parts = run_id.replace("\\", "/").split("/")
    if "\0" in run_id or Path(run_id).drive or any(part in ("", ".", "..") for part in parts):
        raise InputError(
            f"--run-id {run_id!r} does not name a folder inside {results_dir}. Use a plain name, "
            "and --results-dir to put runs elsewhere."
        )
    return Path(results_dir, *parts)


def _checkpoint_files(run: Path) -> list[Path]:
    """Either is enough: the list can be lost, and so can what it names."""
    return [*run.glob("*/checkpoint"), *run.glob("*/[!.]*.index")]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs = path / "run_logs"
        self._has_begun = False

    def behavior(self, name: str) -> Path:
        return self.path / file_name(name)

    def model(self, name: str) -> Path:
        return self.path / f"{file_name(name)}.onnx"

    def counterparts(self, run_id: str) -> list[Path]:
        """Where another run may be: as a path, beside this one, or where ML-Agents up to 0.16 kept it."""
        results = self.path.parent
        models = [
            root / "models" / name for root in (Path(), results.parent) for name in (run_id, f"{run_id}-0")
        ]
        return [results / run_id, *models, Path(run_id)]

    def saved_behaviors(self) -> dict[str, Path]:
        """Each folder with checkpoints, by name: this run's, or else an old `models/ID`'s."""
        found: dict[str, Path] = {}
        for root in self.counterparts(self.path.name)[:-1]:
            for path in sorted(_checkpoint_files(root)):
                found.setdefault(path.parent.name, path.parent)
        return found

    def require_run(self) -> None:
        """A run that was killed before its first checkpoint counts, and starts again."""
        if not self.path.is_dir() and not self.saved_behaviors():
            raise InputError(
                f"There is no run to resume: neither {self.path} nor models/{self.path.name} holds one. "
                "Check --run-id and --results-dir, or leave out --resume to start a new run."
            )

    def require_unused(self) -> None:
        if (self.path / CONFIGURATION_NAME).exists() or _checkpoint_files(self.path):
            raise InputError(
                f"{self.path} already holds a run. Pass --resume to continue it, --force to overwrite it, "
                "or another --run-id."
            )

    def refuse_model_without_checkpoint(self, name: str) -> None:
        """For a behavior that a resumed run would start from nothing."""
        if trained := [*filter(Path.exists, [self.model(name)]), *self.behavior(name).glob("*.pt")]:
            raise InputError(
                f"Cannot resume {name}: {self.behavior(name)} holds no TensorFlow checkpoint, and an "
                f"untrained model would take the place of {trained[0]}. Pass another --run-id, or --force."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its holder dies, so a killed run leaves nothing to clean up."""
        try:
            made = [folder for folder in (self.logs, self.path) if not folder.exists()]
            self.logs.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.logs / _LOCK_NAME).acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another trainer is using {self.path}. Stop it, or pass another --run-id."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Check --results-dir."
            ) from error
        with lock:
            try:
                yield
            finally:
                if made and not self._has_begun:
                    self._remove_if_empty(made)  # A run that never began leaves nothing, but a player's log.

    def _remove_if_empty(self, folders: list[Path]) -> None:
        with suppress(OSError):
            (self.logs / _LOCK_NAME).unlink(missing_ok=True)
            for folder in folders:
                folder.rmdir()

    def clear(self) -> None:
        """Remove what a trainer wrote, and nothing that the user put here."""
        for pattern in (*(f"*/{name}" for name in _BEHAVIOR_FILES), "*.onnx"):
            for path in list(self.path.glob(pattern)):
                if path.is_file() and (pattern != "*.onnx" or path.with_suffix("").is_dir()):
                    path.unlink()

    def remove_partial_files(self) -> None:
        """What a killed trainer was writing."""
        for pattern in (f".*{PARTIAL_SUFFIX}*", f"*/.*{PARTIAL_SUFFIX}*"):
            for path in list(self.path.glob(pattern)):
                path.unlink()

    def write_configuration(self, document: dict[str, Any]) -> None:
        write_text(
            self.path / CONFIGURATION_NAME, f"# Written by mlagents-tf {__version__}\n{as_yaml(document)}"
        )
        self._has_begun = True
