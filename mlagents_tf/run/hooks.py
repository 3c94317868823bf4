"""The public `Callback`, and the run as it sees it. Importing them needs no TensorFlow."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.inference.policy import Policy

if TYPE_CHECKING:
    from mlagents_tf.inference.episodes import Evaluation
    from mlagents_tf.run.loop import Run as Loop


class Run:
    """A run in progress. `train` makes it, and hands it to each callback.

    Attributes:
        folder: the run's folder.
        seed: the one that was given or drawn.
        config: what it trains with.
    """

    def __init__(self, loop: "Loop", config: Config, folder: Path) -> None:
        self._loop = loop
        self.folder, self.seed, self.config = folder, config.env_settings.seed, config
        self._is_over = False

    @property
    def steps(self) -> dict[str, int]:
        """By behavior, for those that have appeared."""
        return {behavior.name: behavior.step for behavior in self._loop.behaviors}

    def stop(self) -> None:
        """End the run after this step of the environment. It is saved and exported as at any other end."""
        self._loop.stop_reason = self._loop.stop_reason or "callback"

    def policy(self, behavior: str | None = None) -> Policy:
        """A copy of the behavior's policy as it is now. A run of one behavior needs no name."""
        if self._is_over:
            raise InputError(f"The run has ended. Use load_policy({str(self.folder)!r}).")
        behaviors = self._loop.behaviors
        chosen = [each for each in behaviors if behavior is None or each.name == behavior]
        if len(chosen) != 1:
            names = ", ".join(each.name for each in behaviors) or "none yet"
            raise InputError(f"`behavior` is {behavior!r}. Name one of the run's: {names}.")
        return Policy.of(chosen[0].policy())


class Callback:
    """Override what you need, and pass instances to `train`.

    They are called in their order, on the thread that trains, and only between steps of the environment. If
    one raises, the run is saved and `train` then raises that exception.
    """

    def on_start(self, run: Run) -> None:
        """Once, before the first step."""

    def on_step(self, run: Run) -> None:
        """After each step of the environment, for all of its agents. It costs nothing unless overridden."""

    def on_summary(self, run: Run, behavior: str, step: int, statistics: dict[str, float]) -> None:
        """Every `summary_freq` steps. `statistics` is by TensorBoard tag, for those that had a sample."""

    def on_evaluation(self, run: Run, behavior: str, step: int, evaluation: "Evaluation") -> None:
        """Every `eval_freq` steps."""

    def on_checkpoint(self, run: Run, behavior: str, step: int, path: Path) -> None:
        """After each save, the last one too. `path` is the checkpoint's prefix, which `load_policy` takes."""

    def on_end(self, run: Run) -> None:
        """Once, after the last save, however a run that had started ends."""


HOOKS: Sequence[str] = [name for name in vars(Callback) if name.startswith("on_")]
