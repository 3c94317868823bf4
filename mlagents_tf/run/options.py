"""What the command line decides about a run, beyond its config."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mlagents_tf.core.errors import InputError

StopReason = Literal["max_steps", "target_reward", "callback", "signal", "editor"]


class RewardPoint(NamedTuple):
    step: int
    reward: float
    """A mean return."""


@dataclass(frozen=True)
class RunOptions:
    resume: bool = False
    force: bool = False
    engine: Literal["feed", "compiled"] = "compiled"
    cpu: bool = False
    lesson: int = 0
    save_freq: int | None = None
    """Steps of the scene between checkpoints, beside each behavior's `checkpoint_interval`."""

    def __post_init__(self) -> None:
        if self.resume and self.force:
            raise InputError("--resume continues a run and --force overwrites it. Pass only one of them.")
        if self.save_freq is not None and self.save_freq < 1:
            raise InputError(f"--save-freq is {self.save_freq}, but must be 1 or more.")
        if self.lesson < 0:
            raise InputError(f"--lesson is {self.lesson}, but must be 0 or more.")
        if self.engine not in ("feed", "compiled"):
            raise InputError(f"The engine is {self.engine!r}, but must be feed or compiled.")


@dataclass(frozen=True)
class RunResult:
    """What `train` returns."""

    folder: Path
    seed: int
    steps: dict[str, int]
    """By behavior."""
    models: dict[str, Path]
    """By behavior: the ONNX file. Empty after inference."""
    interrupted: bool
    """A signal, or Stop in the editor, ended the run, which is saved all the same."""
    nn_models: dict[str, Path] = field(default_factory=dict)
    """By behavior: the `.nn` file, if the player is older than package 0.15 and so cannot import ONNX."""
    stop_reason: StopReason = "max_steps"
    reward_history: dict[str, list[RewardPoint]] = field(default_factory=dict, repr=False)
    """By behavior: each summary of this launch in which an episode ended. If there was none, one point at
    the last step."""
    evaluations: dict[str, list[RewardPoint]] = field(default_factory=dict, repr=False)
    """By behavior: each periodic evaluation of this launch."""
    best_models: dict[str, Path] = field(default_factory=dict)
    """By behavior, with `keep_best`: the ONNX file. Its folder holds its checkpoint."""
