"""The run folder: who may use it, and where its parts are."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mlagents_tf.core import pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import folder_name, require_usable
from mlagents_tf.formats.torch.runs import torch_checkpoints

CONFIGURATION_HEADER = "# Written by mlagents-tf"
_CONTINUED = "continued"
_LOCK_NAME = "trainer.lock"


def run_path(results_dir: str, run_id: str) -> Path:
    """A run id may name a subfolder, as in `sweep/seed-1`, but never leads out of the results folder."""
    parts = run_id.replace("\\", "/").split("/")
    if "\0" in run_id or any(part in ("", ".", "..") or Path(part).drive for part in parts):
        raise InputError(
            f"--run-id {run_id!r} does not name a folder inside {results_dir}. Use a plain name, "
            "and --results-dir to put runs elsewhere."
        )
    return Path(results_dir, *parts)


def checkpoint_folders(run: Path) -> list[Path]:
    """Either sign is enough: the list can be lost, and so can what it names."""
    return sorted({path.parent for path in (*run.glob("*/checkpoint"), *run.glob("*/[!.]*.index"))})


def torch_folders(run: Path) -> list[Path]:
    """Those with checkpoints of the PyTorch build."""
    return sorted(filter(torch_checkpoints, {path.parent for path in run.glob("*/*.pt")}))


def _is_torch_run(run: Path) -> bool:
    """The PyTorch build began it, and --force has not since begun another in its place."""
    if (run / f"configuration.{_CONTINUED}.yaml").exists():
        return True
    with suppress(OSError):
        if pending.newest(run / "configuration.yaml").read_bytes().startswith(CONFIGURATION_HEADER.encode()):
            return False
    return bool(torch_folders(run))


class RunFolder:
    """A `path` outside `results_dir` is taken as a run in its own parent folder."""

    def __init__(self, path: Path, results_dir: Path, force: bool = False) -> None:
        require_usable(path)
        self.path = path
        self._names: dict[str, str] = {}
        """By behavior: its folder's, which may not exist yet."""
        self.continues_torch = not force and _is_torch_run(path)
        """Our files then have other names than the PyTorch build's, so that none of those is replaced."""
        self._infix = f".{_CONTINUED}" if self.continues_torch else ""
        self.logs = path / "run_logs"
        self.player_logs = self.logs / _CONTINUED if self.continues_torch else self.logs
        self.configuration = path / f"configuration{self._infix}.yaml"
        """Where this launch records its settings."""
        self.has_begun = False
        """This launch has written in the folder."""
        self._results = results_dir if results_dir.absolute() in path.absolute().parents else path.parent
        self._run_id = path.absolute().relative_to(self._results.absolute()).as_posix()

    def mark_begun(self) -> None:
        self.has_begun = True

    def folder_names(self) -> list[str]:
        return [each.name for each in self.path.glob("*/") if each.is_dir()]

    def behavior(self, name: str) -> Path:
        if name not in self._names:
            self._names[name] = folder_name(name, [*self.folder_names(), *self._names.values()])
        return self.path / self._names[name]

    def model(self, name: str) -> Path:
        return self.path / f"{self.behavior(name).name}{self._infix}.onnx"

    def nn_model(self, name: str) -> Path:
        return self.model(name).with_suffix(".nn")

    @property
    def last_configuration(self) -> Path:
        """Where the previous launch recorded its settings, if there was one."""
        own = pending.newest(self.configuration)
        return own if own.exists() else self.path / "configuration.yaml"

    def torch_folders(self) -> list[Path]:
        return torch_folders(self.path) if self.continues_torch else []

    def counterparts(self, run_id: str) -> list[Path]:
        """Where another run may be: in the results, beside this one, in `models/`, or at that path."""
        run_id = run_id.replace("\\", "/")
        return [self._results / run_id, self.path.parent / run_id, *self._in_models(run_id), Path(run_id)]

    def _in_models(self, run_id: str) -> list[Path]:
        """Where ML-Agents up to 0.16 kept a run."""
        roots = (Path(), self._results.parent)
        return [root / "models" / name for root in roots for name in (run_id, f"{run_id}-0")]

    def legacy_folders(self) -> list[Path]:
        """The folders with checkpoints in an old `models/ID` of this run's id."""
        return [folder for run in self._in_models(self._run_id) for folder in checkpoint_folders(run)]

    def has_checkpoints(self) -> bool:
        return bool(checkpoint_folders(self.path) or self.torch_folders() or self.legacy_folders())

    def require_run(self) -> None:
        """A run that was killed before its first checkpoint counts, and starts again."""
        if not self.path.is_dir() and not self.has_checkpoints():
            raise InputError(
                f"There is no run to resume: neither {self.path} nor models/{self._run_id} holds one. "
                "Check --run-id and --results-dir, or leave out --resume to start a new run."
            )

    def require_unused(self) -> None:
        if self.last_configuration.exists() or checkpoint_folders(self.path) or self.continues_torch:
            raise InputError(
                f"{self.path} already holds a run. Pass --resume to continue it, or another --run-id to "
                "keep it. --force deletes it."
            )

    def refuse_model_without_checkpoint(self, name: str) -> None:
        """For a behavior that a resumed run would start from nothing."""
        models = [self.model(name), self.path / f"{self.behavior(name).name}.onnx"]
        if trained := [*filter(Path.exists, models), *self.behavior(name).glob("*.pt")]:
            raise InputError(
                f"Cannot resume {name}: {self.behavior(name)} holds no checkpoint of this run, and an "
                f"untrained model would take the place of {trained[0]}. Restore the folder from a copy, "
                f"or start a new run from that file: another --run-id, and --initialize-from {trained[0]}"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its holder dies, so a killed run leaves nothing to clean up."""
        folders = self.player_logs, self.logs, self.path
        try:
            made = [folder for folder in dict.fromkeys(folders) if not folder.exists()]
            self.player_logs.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.logs / _LOCK_NAME)
            lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another trainer is using {self.path}. Stop it, or pass another --run-id."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Check --results-dir."
            ) from error
        try:
            yield
        finally:
            if sys.platform == "win32":  # It deletes no open file, and so no lock that another has taken.
                lock.release()
            if made and not self.has_begun:
                self._remove_if_empty(made)  # A run that never began leaves nothing, but a player's log.
            lock.release()

    def _remove_if_empty(self, folders: list[Path]) -> None:
        with suppress(OSError):
            (self.logs / _LOCK_NAME).unlink(missing_ok=True)
            for folder in folders:
                folder.rmdir()
