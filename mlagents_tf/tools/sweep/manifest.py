"""`sweep.json`: what a sweep folder's runs were trained with, and how each ended."""

import json
import re
from pathlib import Path
from typing import Any

from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.tools.sweep.cleanup import RemoveOwnRun, clear_run, clear_working_folder, is_link
from mlagents_tf.tools.sweep.experiment import Experiment
from mlagents_tf.tools.sweep.seed import SeedOutcome, run_name

FORMAT_VERSION = 1
FILE_NAME = "sweep.json"
_SEED_FOLDER = re.compile(rf"seed-\d+({re.escape(PARTIAL_SUFFIX)})?")


class Manifest:
    """Refuses a folder that holds anything but this very sweep, unless `force` clears a sweep's runs."""

    def __init__(
        self, folder: Path, experiment: Experiment, remove_own_run: RemoveOwnRun, *, force: bool = False
    ) -> None:
        self._path = folder / FILE_NAME
        trainer = (
            " ".join([experiment.trainer.version, *experiment.trainer.command[1:]])
            if experiment.trainer
            else None
        )
        identity = {
            "trainer": trainer,
            "env": experiment.env,
            "config": experiment.recorded_files,
            "flags": experiment.flags,
        }
        self._content: dict[str, Any] = {"version": FORMAT_VERSION, **identity, "seeds": {}}
        self._cleared: set[str] = set()
        """The `seed-N` folders that hold no run, and that `force` left because the user has files in them."""
        if not self._path.exists():
            if any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError(f"{folder} exists and is not a sweep. Choose another --run-id.")
        elif force:
            self._clear(folder, remove_own_run)
        else:
            earlier = self._read()
            changed = [key for key, value in identity.items() if earlier.get(key) != value]
            # Seeds that failed before their first checkpoint do not stand in the way of a mended config.
            self._cleared = set(earlier.get("cleared", ()))
            saved = [run for run in folder.glob("seed-*[0-9]") if run.name not in self._cleared]
            saved += [*folder.glob("seed-*/results/*/*/checkpoint")]
            if changed and saved:
                raise InputError(
                    f"{folder} holds a sweep with another {' and '.join(changed)}. "
                    "Choose another --run-id, or pass --force to delete its runs."
                )
            self._content["seeds"] = {} if changed else earlier["seeds"]
        self._write()

    def _clear(self, folder: Path, remove_own_run: RemoveOwnRun) -> None:
        # Not such as the user's `seed-1-backup`.
        runs = [run for run in folder.glob("seed-*/") if _SEED_FOLDER.fullmatch(run.name)]
        held.require_removable(path for run in runs if not is_link(run) for path in run.rglob("*"))
        for run in runs:
            if run.suffix:
                clear_working_folder(run, remove_own_run)
                continue
            if is_link(run):  # The run that it leads to is not this sweep's to delete.
                held.remove(run)
                continue
            clear_run(run, remove_own_run)
            if run.exists():
                self._cleared.add(run.name)

    def is_finished(self, seed: int) -> bool:
        return self._path.with_name(run_name(seed)).is_dir() and run_name(seed) not in self._cleared

    def record(self, seed: int, outcome: SeedOutcome) -> None:
        if outcome.failure is None:
            self._cleared.discard(run_name(seed))
        self._content["seeds"][str(seed)] = {"failure": outcome.failure, "seconds": round(outcome.seconds, 1)}
        self._write()

    def _read(self) -> dict[str, Any]:
        try:
            with held.open_binary(pending.newest(self._path)) as file:
                content = json.load(file)
            if content["version"] == FORMAT_VERSION and isinstance(content["seeds"], dict):
                return content
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"{self._path} is damaged, or from a newer version of this program. "
            "Choose another --run-id, or pass --force to delete the sweep's runs."
        )

    def _write(self) -> None:
        content = self._content | ({"cleared": sorted(self._cleared)} if self._cleared else {})
        pending.rewrite_text(self._path, json.dumps(content, indent=2) + "\n")
