"""Showing each behavior's progress on the terminal."""

from contextlib import ExitStack

from mlagents_tf.metrics.progress import Progress
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.loop import Run


class ProgressCallback(Callback):
    def __init__(self) -> None:
        self._display = ExitStack()
        self._progress = self._display.enter_context(Progress())
        self._shown_steps: dict[Behavior, int] = {}

    def on_behavior_start(self, behavior: Behavior) -> None:
        self._progress.add(behavior.name, behavior.learner.last_step, behavior.step)
        self._shown_steps[behavior] = behavior.step

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        self._progress.summary(behavior.name, summary)

    def on_step(self, run: Run) -> None:
        for behavior, shown in self._shown_steps.items():
            if (step := behavior.step) != shown:  # Or the rate would fall to 0 during a long episode.
                self._shown_steps[behavior] = step
                self._progress.advance(behavior.name, step, behavior.statistics.mean_reward)

    def on_end(self, run: Run) -> None:
        self.close()

    def close(self) -> None:
        self._display.close()
