"""What the command line decides about a run, beyond its config."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class RunOptions:
    resume: bool = False
    force: bool = False
    engine: Literal["feed", "compiled"] = "compiled"
    cpu: bool = False
    lesson: int = 0
    save_freq: int | None = None
    """Steps of the scene between checkpoints, beside each behavior's `checkpoint_interval`."""


@dataclass(frozen=True)
class RunResult:
    folder: Path
    seed: int
    steps: dict[str, int]
    """By behavior."""
    models: dict[str, Path]
    """By behavior: the ONNX file. Empty after inference."""
    interrupted: bool
    """SIGINT or SIGTERM ended the run, which is saved all the same."""
