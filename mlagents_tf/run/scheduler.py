"""The one place that decides what runs while the player simulates."""

import time
from collections.abc import Callable, Mapping, Sequence

from mlagents_tf.core.types import PLAYER_SHIFT, Actions
from mlagents_tf.envs.base import Environment, Report, Resumable
from mlagents_tf.metrics.timing import Timing
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.interrupts import Interrupts


class Scheduler:
    """In each step, call `learn`, and then `step_environment` or `reset_environment`.

    A behavior learns once in a step, at one of three times:

    - immediate: before it acts. While the player simulates, it may run the next step's updates speculatively.
    - deferred: after the actions are sent, where only the normaliser, which goes first, could change them.
      The results are the same.
    - overlapped: after the actions are sent, because `overlap_updates` lets the policy lag by a step.

    Where groups of builds take turns, call `take_turn` for each but the last. Learning waits for that one.
    """

    def __init__(
        self, env: Environment, behaviors: Sequence[Behavior], interrupts: Interrupts, timing: Timing
    ) -> None:
        """`behaviors` is the run's own list, which can grow."""
        self._env, self._behaviors, self._interrupts, self._timing = env, behaviors, interrupts, timing
        self._is_resumable = isinstance(env, Resumable)
        self._immediate: list[Behavior] = []
        self._deferred: list[Behavior] = []
        self._overlapped: list[Behavior] = []
        self._players = self._players_so_far = 0

    def take_turn(self, report: Report, actions: Mapping[str, Actions]) -> Report:
        """Answer a group of builds that is not the step's last, and wait for the next group."""
        self._count_players(report)
        self._env.send(actions)
        self._timing.lap("environment")
        self._record_decisions()
        return self._wait_for(self._env.receive)

    def learn(self, report: Report, may_defer: bool) -> None:
        """Let those behaviors learn that cannot wait until the actions are sent."""
        self._count_players(report)
        self._players, self._players_so_far = max(self._players_so_far, 1), 0
        self._immediate, self._deferred, self._overlapped = [], [], []
        for behavior in self._behaviors:
            if behavior.overlaps_updates:
                self._overlapped.append(behavior)
            elif may_defer and behavior.defer_learning():
                self._deferred.append(behavior)
            else:
                self._immediate.append(behavior)
        self._learn(self._immediate)

    def step_environment(self, actions: Mapping[str, Actions]) -> Report:
        self._env.send(actions)
        self._timing.lap("environment")
        self._learn(self._deferred)  # Before recording, as if it had been immediate.
        self._record_decisions()
        self._learn(self._overlapped)
        # An environment in this process leaves no wait to fill. With turns, the next group acts before
        # the update is due.
        if self._env.player.protocol is None or self._env.player.takes_turns:
            return self._wait_for(self._env.receive)
        return self._speculate_and_receive()

    def reset_environment(self) -> Report:
        """What has finished is learned from, and the unfinished episodes are dropped."""
        self._learn(self._deferred + self._overlapped)
        for behavior in self._behaviors:
            behavior.drop_episodes()
        return self._wait_for(self._env.reset)

    def _speculate_and_receive(self) -> Report:
        for behavior in self._immediate:
            behavior.learner.speculate()
        self._timing.lap("updating")
        started = time.perf_counter()
        report = self._wait_for(self._env.receive)
        for behavior in self._immediate:
            behavior.learner.note_wait(time.perf_counter() - started)
        return report

    def _count_players(self, report: Report) -> None:
        if self._env.player.counts_scene_steps:
            agents = (agent for steps in report.steps.values() for agent in steps.agent_id.tolist())
            self._players_so_far += len({agent >> PLAYER_SHIFT for agent in agents})

    def _record_decisions(self) -> None:
        for behavior in self._behaviors:
            behavior.record_decisions()
        self._timing.lap("acting")

    def _learn(self, behaviors: list[Behavior]) -> None:
        for behavior in behaviors:
            behavior.learn(self._players)
            self._timing.lap("updating")

    def _wait_for(self, call: Callable[[], Report]) -> Report:
        # A built-in task answers at once, and must not be cut off halfway if it is to be saved.
        report = call() if self._is_resumable else self._interrupts.wait_for(call)
        self._timing.lap("environment")
        return report
