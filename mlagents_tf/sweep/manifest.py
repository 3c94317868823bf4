"""`sweep.json`: what a sweep folder's runs were trained with, and how each ended."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import PARTIAL_SUFFIX, write_text
from mlagents_tf.sweep.experiment import Experiment
from mlagents_tf.sweep.seed import SeedOutcome

FORMAT_VERSION = 1
FILE_NAME = "sweep.json"
_SEED_FOLDER = re.compile(rf"seed-\d+({re.escape(PARTIAL_SUFFIX)})?")


class Manifest:
    """Refuses a folder that holds anything but this very sweep, unless `force` clears a sweep's runs."""

    def __init__(self, folder: Path, experiment: Experiment, *, force: bool = False) -> None:
        self._path = folder / FILE_NAME
        trainer = (
            " ".join([experiment.trainer.version, *experiment.trainer.command[1:]])
            if experiment.trainer
            else None
        )
        identity = {
            "trainer": trainer,
            "env": experiment.env,
            "config": experiment.files,
            "flags": experiment.flags,
        }
        self._content: dict[str, Any] = {"version": FORMAT_VERSION, **identity, "seeds": {}}
        if not self._path.exists():
            if any(not path.name.startswith(".") for path in folder.iterdir()):
                raise InputError(f"{folder} exists and is not a sweep. Choose another --run-id.")
        elif force:
            for run in folder.glob("seed-*/"):
                if _SEED_FOLDER.fullmatch(run.name):  # Not the user's `seed-1-backup`.
                    shutil.rmtree(run)
        else:
            earlier = self._read()
            changed = [key for key, value in identity.items() if earlier.get(key) != value]
            # Seeds that failed before their first checkpoint do not stand in the way of a mended config.
            saved = [*folder.glob("seed-*[0-9]"), *folder.glob("seed-*/results/*/*/checkpoint")]
            if changed and saved:
                raise InputError(
                    f"{folder} holds a sweep with another {' and '.join(changed)}. "
                    "Choose another --run-id, or pass --force to delete its runs."
                )
            self._content["seeds"] = {} if changed else earlier["seeds"]
        self._write()

    def record(self, seed: int, outcome: SeedOutcome) -> None:
        self._content["seeds"][str(seed)] = {"failure": outcome.failure, "seconds": round(outcome.seconds, 1)}
        self._write()

    def _read(self) -> dict[str, Any]:
        try:
            content = json.loads(self._path.read_bytes())
            if content["version"] == FORMAT_VERSION and isinstance(content["seeds"], dict):
                return content
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"{self._path} is damaged, or from a newer version of this program. "
            "Choose another --run-id, or pass --force to delete the sweep's runs."
        )

    def _write(self) -> None:
        write_text(self._path, json.dumps(self._content, indent=2) + "\n")
