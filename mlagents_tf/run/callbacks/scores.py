"""Scoring each behavior as it trains, to keep its best policy and to stop at its target."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mlagents_tf.core.errors import ExportError, MlAgentsError, PlayerError, describe_error
from mlagents_tf.core.names import file_name
from mlagents_tf.core.seeds import generator
from mlagents_tf.export.onnx.exporter import try_export
from mlagents_tf.formats.onnx.model import Model
from mlagents_tf.inference.episodes import Evaluation, play
from mlagents_tf.metrics.summaries import GROUP_REWARD_TAG, REWARD_TAG, Summary
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.evaluation_env import EvaluationEnv
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.loop import Run
from mlagents_tf.run.storage.best import BestCheckpoint, Score
from mlagents_tf.run.storage.folder import RunFolder

logger = logging.getLogger(__name__)


@dataclass
class _Watch:
    """What is followed of one behavior."""

    eval_freq: int | None
    """None if its summaries score it."""
    evaluated_step: int
    best: BestCheckpoint | None
    summary: Summary | None = None
    """The latest with a return, until it is scored."""
    has_reached_target: bool = False


class ScoreCallback(Callback):
    """It draws from none of training's generators and steps another environment, so it changes no result."""

    def __init__(self, folder: RunFolder, env: EvaluationEnv, interrupts: Interrupts) -> None:
        self._folder, self._env, self._interrupts = folder, env, interrupts
        self._watches: dict[Behavior, _Watch] = {}

    @property
    def best_models(self) -> dict[str, Path]:
        kept = {behavior.name: watch.best.model for behavior, watch in self._watches.items() if watch.best}
        return {name: path for name, path in kept.items() if path}

    def on_behavior_start(self, behavior: Behavior) -> None:
        settings = behavior.settings
        eval_freq = settings.eval_freq or (settings.summary_freq if self._env.is_given else None)
        keeps_best = bool(eval_freq) if settings.keep_best is None else settings.keep_best
        if eval_freq and (reason := self._why_not_evaluated(behavior)):
            logger.warning("%s is not evaluated, and its summaries score it. %s", behavior.name, reason)
            eval_freq = None
        if eval_freq or keeps_best or settings.target_reward is not None:
            best = BestCheckpoint(self._folder.behavior(behavior.name)) if keeps_best else None
            self._watches[behavior] = _Watch(eval_freq, behavior.step, best)

    def on_start(self, run: Run) -> None:
        for behavior, watch in self._watches.items():
            if watch.eval_freq and self._env.is_given:  # One that does not fit is refused now, not in hours.
                self._play(run, behavior, try_export(behavior.policy()), episodes=0)

    def on_summary(self, behavior: Behavior, summary: Summary) -> None:
        if (watch := self._watches.get(behavior)) and not watch.eval_freq and REWARD_TAG in summary.scalars:
            watch.summary = summary

    def on_step(self, run: Run) -> None:
        for behavior, watch in self._watches.items():
            if watch.summary:
                summary, watch.summary = watch.summary, None
                reward = summary.scalars[REWARD_TAG] + summary.scalars.get(GROUP_REWARD_TAG, 0.0)
                self._score(run, behavior, reward, summary.elo)
            elif (
                watch.eval_freq and behavior.step // watch.eval_freq > watch.evaluated_step // watch.eval_freq
            ):
                watch.evaluated_step = behavior.step
                self._evaluate(run, behavior)
        self._stop_if_all_are_done(run)

    def _why_not_evaluated(self, behavior: Behavior) -> str | None:
        if behavior.settings.self_play and not self._env.is_given:
            return "In self-play it would only meet itself. Give --eval-env a scene with a fixed opponent."
        return self._env.why_not()

    def _evaluate(self, run: Run, behavior: Behavior) -> None:
        try:
            model = try_export(behavior.policy())
            evaluation = self._play(run, behavior, model, behavior.settings.eval_episodes)
        except (PlayerError, ExportError) as error:  # Training is worth more than one evaluation.
            logger.warning("%s was not evaluated at step %s. %s", behavior.name, f"{behavior.step:,}", error)
            return
        reward = evaluation.mean_return + (evaluation.mean_group_return or 0.0)
        logger.info("%s: evaluation %.4g, over %d episodes", behavior.name, reward, evaluation.episodes)
        for callback in run.callbacks:
            callback.on_evaluation(behavior, evaluation)
        self._score(run, behavior, reward, model=model)

    def _play(self, run: Run, behavior: Behavior, model: Model, episodes: int) -> Evaluation:
        """The model that Unity would get, in the current lesson, beside the other behaviors' models."""
        others = {each.name: try_export(each.policy()) for each in run.behaviors if each is not behavior}
        rng = None if behavior.settings.eval_deterministic else generator(self._env.seed, "actions")
        name = behavior.name if others else None  # A lone behavior may have another name there.
        policy = (lambda _: model), file_name(behavior.name)
        with self._env.open() as env:
            env.set_parameters(run.rules.lessons.parameters())
            return self._interrupts.wait_for(lambda: play(env, policy, name, episodes, rng, others))

    def _score(
        self,
        run: Run,
        behavior: Behavior,
        reward: float,
        elo: float | None = None,
        model: Model | None = None,
    ) -> None:
        watch, lessons, target = self._watches[behavior], run.rules.lessons, behavior.settings.target_reward
        if behavior.settings.self_play and not watch.eval_freq:
            score = None if elo is None else Score("elo", lessons.passed, elo)
        else:
            score = Score("evaluation" if watch.eval_freq else "summary", lessons.passed, reward)
        if watch.best and score and watch.best.is_beaten_by(score):
            try:
                model = model or try_export(behavior.policy())
                watch.best.save(behavior.trainer, behavior.name, score, model, behavior.unity_package)
            except (MlAgentsError, OSError) as error:
                logger.warning("The best policy of %s was not kept. %s", behavior.name, describe_error(error))
        # An early lesson's return says little about the task.
        if target is not None and reward >= target and not lessons.can_advance:
            if not watch.has_reached_target:
                logger.info(
                    "%s has reached its target_reward of %g, with %.4g.", behavior.name, target, reward
                )
            watch.has_reached_target = True

    def _stop_if_all_are_done(self, run: Run) -> None:
        reached = [behavior for behavior, watch in self._watches.items() if watch.has_reached_target]
        if reached and all(each.finished or each in reached for each in run.behaviors):
            run.stop_reason = run.stop_reason or "target_reward"
