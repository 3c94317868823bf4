"""Finds the checkpoints in a behavior's folder of the PyTorch build. Imports no TensorFlow."""

import re
from pathlib import Path

LATEST_NAME = "checkpoint.pt"
_STEP = re.compile(r".+-(\d{1,18})\.pt")


def torch_checkpoints(folder: Path) -> list[Path]:
    """Newest first: `checkpoint.pt`, which the official trainer resumes from, then `BEHAVIOR-STEP.pt`."""
    files = [path for path in folder.glob("[!.]*.pt") if path.is_file()]
    steps = {path: int(found[1]) for path in files if (found := _STEP.fullmatch(path.name))}
    latest = [path for path in files if path.name == LATEST_NAME]
    own = [path for path in steps if latest or path.stem.rpartition("-")[0] == folder.absolute().name]
    return [*latest, *sorted(own, key=steps.__getitem__, reverse=True)]


def latest_torch_checkpoint(folder: Path) -> Path | None:
    return next(iter(torch_checkpoints(folder)), None)
