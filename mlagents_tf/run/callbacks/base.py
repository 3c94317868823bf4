"""The moments of a run at which a callback is called."""

from pathlib import Path
from typing import TYPE_CHECKING

from mlagents_tf.inference.episodes import Evaluation
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.run.behaviors.behavior import Behavior

if TYPE_CHECKING:
    from mlagents_tf.run.loop import Run


class Callback:
    """Override what you need. Callbacks are called in their order, on the thread that trains."""

    def on_behavior_start(self, behavior: Behavior) -> None:
        """Before the behavior's first step in this launch. From now on, the run folder may be written to."""

    def on_start(self, run: "Run") -> None:
        """Before the first step."""

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        """Every `summary_freq` steps of the behavior, in the middle of a step of the scene."""

    def on_step(self, run: "Run") -> None:
        """After each step of the scene, when the run can be saved whole."""

    def on_evaluation(self, behavior: Behavior, evaluation: Evaluation) -> None:
        """After a periodic evaluation of the behavior at its present step."""

    def on_checkpoint(self, behavior: Behavior, prefix: Path) -> None:
        """After the behavior was saved at its present step."""

    def on_end(self, run: "Run") -> None:
        """After the last step, a request to stop or an error, if any behavior had started."""

    def close(self) -> None:
        """Always called, last."""
