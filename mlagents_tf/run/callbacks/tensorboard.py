"""Writing each behavior's summaries for TensorBoard."""

import time

from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.inference.episodes import Evaluation
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.metrics.summary_writer import SummaryWriter
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.storage.folder import RunFolder

SPEED_TAG = "Performance/Steps per Second"
_EVALUATION_TAG = "Evaluation/Cumulative Reward"


class _Speed:
    """A behavior's steps a second from one summary to the next, updates and saves included."""

    def __init__(self, step: int) -> None:
        self._step, self._time = step, time.perf_counter()
        self._counted: int | None = None
        self._rate = 0.0

    def measure(self, summary_step: int, counted: int) -> float:
        """Summaries that fall in one batch of trajectories have the same `counted` step, and one rate."""
        if counted != self._counted:
            now = time.perf_counter()
            self._rate, self._time = (summary_step - self._step) / (now - self._time), now
        self._step, self._counted = summary_step, counted
        return self._rate


class TensorBoardCallback(Callback):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._writers: dict[Behavior, SummaryWriter] = {}
        self._speeds: dict[Behavior, _Speed] = {}

    def on_behavior_start(self, behavior: Behavior) -> None:
        self._writers[behavior] = SummaryWriter(
            self._folder.behavior(behavior.name),
            step=behavior.step,
            hyperparameters=dump_behavior(behavior.settings),
        )
        self._speeds[behavior] = _Speed(behavior.step)

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        speed = self._speeds[behavior].measure(summary.step, behavior.step)
        self._writers[behavior].write(summary._replace(scalars=summary.scalars | {SPEED_TAG: speed}))

    def on_evaluation(self, behavior: Behavior, evaluation: Evaluation) -> None:
        scalars = {
            _EVALUATION_TAG: evaluation.mean_return,
            "Evaluation/Episode Length": evaluation.mean_length,
        }
        if evaluation.mean_group_return is not None:
            scalars["Evaluation/Group Cumulative Reward"] = evaluation.mean_group_return
        self._writers[behavior].write(Summary(behavior.step, scalars, {_EVALUATION_TAG: evaluation.returns}))

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
