"""Collecting the returns that a run's result holds."""

from mlagents_tf.inference.episodes import Evaluation
from mlagents_tf.metrics.summaries import REWARD_TAG, Summary
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.loop import Run
from mlagents_tf.run.options import RewardPoint


class HistoryCallback(Callback):
    def __init__(self) -> None:
        self.rewards: dict[str, list[RewardPoint]] = {}
        self.evaluations: dict[str, list[RewardPoint]] = {}

    def on_behavior_start(self, behavior: Behavior) -> None:
        self.rewards[behavior.name], self.evaluations[behavior.name] = [], []

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        if REWARD_TAG in summary.scalars:
            self.rewards[behavior.name].append(RewardPoint(summary.step, summary.scalars[REWARD_TAG]))

    def on_evaluation(self, behavior: Behavior, evaluation: Evaluation) -> None:
        self.evaluations[behavior.name].append(RewardPoint(behavior.step, evaluation.mean_return))

    def on_end(self, run: Run) -> None:
        for behavior in run.behaviors:
            points, reward = self.rewards[behavior.name], behavior.statistics.mean_reward
            if not points and reward is not None:  # The run was shorter than `summary_freq`.
                points.append(RewardPoint(behavior.step, reward))
