"""Writing each behavior's summaries for TensorBoard."""

from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.metrics.summary_writer import SummaryWriter
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.storage.folder import RunFolder


class TensorBoardCallback(Callback):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._writers: dict[Behavior, SummaryWriter] = {}

    def on_behavior_start(self, behavior: Behavior) -> None:
        self._writers[behavior] = SummaryWriter(
            self._folder.behavior(behavior.name),
            step=behavior.step,
            hyperparameters=dump_behavior(behavior.settings),
        )

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        self._writers[behavior].write(summary)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
