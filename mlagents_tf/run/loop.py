"""The training loop: observe, learn, act, wait for the environment."""

import time
from collections.abc import Callable
from functools import partial

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import PLAYER_SHIFT, Actions, State, Statistic, Steps
from mlagents_tf.data.checks import check_finite
from mlagents_tf.envs.base import Environment, Report, Resumable
from mlagents_tf.metrics.timing import Timing
from mlagents_tf.run.behavior import Behavior
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.roster import Roster
from mlagents_tf.run.rules.lessons import Lessons
from mlagents_tf.run.storage.archive import Archive


class Loop:
    """Checkpoints are taken while a report waits unread, the one moment when nothing is half done."""

    def __init__(
        self,
        config: Config,
        env: Environment,
        roster: Roster,
        archive: Archive,
        options: RunOptions,
        interrupts: Interrupts,
    ) -> None:
        self._env, self._roster, self._archive = env, roster, archive
        self._options, self._interrupts = options, interrupts
        self._behaviors = roster.behaviors.values()
        self._seed = config.env_settings.seed
        self._lessons = Lessons(config, self._seed, options.lesson)
        self._trains = not config.checkpoint_settings.inference
        self._is_resumable = isinstance(env, Resumable)
        self._unread: Report | None = None
        self._scene_steps = self._saves = 0
        self.timing = Timing()

    def run(self) -> None:
        """Until the behaviors have finished or a signal arrives, which may raise KeyboardInterrupt."""
        self._unread = self._start()
        self.timing = Timing()
        while not self._interrupts.requested and not self._is_finished():
            report, self._unread = self._unread, None
            self._unread = self._step(report)
            if self._trains and self._is_checkpoint_due() and not self._is_finished():
                self.save(at_exit=False)
                self.timing.lap("other")

    def _is_finished(self) -> bool:
        behaviors = self._behaviors
        return bool(behaviors) and all(behavior.finished for behavior in behaviors if behavior.is_awaited)

    def _start(self) -> Report:
        saved = self._archive.run_state
        if saved:
            self._scene_steps, self._saves = saved["scene_steps"], saved["saves"]
            if not self._options.lesson:
                self._lessons.load_state(saved["lessons"])
            if self._trains:
                self._roster.self_play.load_state(saved["self_play"])
        elif not self._options.lesson:
            self._lessons.continue_from(self._archive.legacy_lessons)
        report = self._continued_report(saved) if saved else None
        self._env.set_parameters(self._lessons.parameters())
        if saved and report:
            self._roster.admit(saved["full_names"], keeps_episodes=True)
        else:
            report = self._interrupts.wait_for(self._env.reset)
            self._roster.admit(report.steps)
        self._roster.require_room(report.steps)
        self._interrupts.raise_if_requested()  # A run that is stopped as it starts has changed nothing.
        self._roster.open()
        return report

    def _continued_report(self, saved: State) -> Report | None:
        """The report that was waiting at the checkpoint, if the environment can go on from there."""
        env = self._env
        if not isinstance(env, Resumable) or "environment" not in saved or not self._trains:
            return None
        if not self._archive.is_consistent or sorted(env.specs) != sorted(saved["full_names"]):
            return None
        try:
            env.load_state(saved["environment"])
        except InputError:  # Another task or number of agents: its episodes start afresh.
            return None
        return _report_from(saved["report"])

    def _step(self, report: Report) -> Report:
        env, timing = self._env, self.timing
        self._observe(report)
        timing.lap("acting")
        urgent, deferred, overlapped = self._by_urgency()
        self._learn(report, urgent)
        if self._change_rules():
            self._learn(report, deferred + overlapped)
            for behavior in self._behaviors:
                behavior.drop()
            following = self._wait_for(env.reset)
        else:
            actions = self._act(report)
            timing.lap("acting")
            env.send(actions)
            timing.lap("environment")
            self._learn(report, deferred)
            for behavior in self._behaviors:
                behavior.record()
            timing.lap("acting")
            self._learn(report, overlapped)
            following = self._receive(urgent)
        self._scene_steps += 1
        return following

    def _receive(self, urgent: list[Behavior]) -> Report:
        if self._env.player.protocol is None:  # It is in this process, so nothing can run beside it.
            return self._wait_for(self._env.receive)
        for behavior in urgent:
            behavior.learn_early()
        self.timing.lap("updating")
        started = time.perf_counter()
        report = self._wait_for(self._env.receive)
        for behavior in urgent:
            behavior.foresight.note_wait(time.perf_counter() - started)
        return report

    def _wait_for(self, call: Callable[[], Report]) -> Report:
        # A built-in task answers at once, and must not be cut off halfway if it is to be saved.
        report = call() if self._is_resumable else self._interrupts.wait_for(call)
        self.timing.lap("environment")
        return report

    def _take_back_guesses(self) -> None:
        for behavior in self._behaviors:
            behavior.foresight.take_back()

    def _observe(self, report: Report) -> None:
        roster = self._roster
        for full_name, steps in report.steps.items():
            check_finite(full_name, self._env.specs[full_name], steps)
        if not report.steps.keys() <= roster.seats.keys():
            self._take_back_guesses()  # A new team may be given the present weights.
            roster.admit(report.steps)
            roster.require_room(report.steps)
            roster.open()
        for behavior in self._behaviors:
            if report.lost_players:
                behavior.drop(report.lost_players)
            if report.statistics:
                behavior.add_statistics(report.statistics)
        for full_name, steps in report.steps.items():
            seat = roster.seats[full_name]
            behavior = seat.behavior
            if behavior.settings.self_play:
                outcomes = steps._replace(reward=steps.total_reward)  # A team's win is often a group reward.
                behavior.add_statistics(roster.self_play.observe(behavior.name, seat.number, outcomes))
            trajectories = seat.team.rollout.observe(steps)
            if trajectories and seat.team.learns:
                behavior.arrived.append(trajectories)
                self._lessons.add_returns(behavior.name, trajectories.episode_returns[trajectories.done])

    def _by_urgency(self) -> tuple[list[Behavior], list[Behavior], list[Behavior]]:
        """Who must learn before acting; who can do so after, to the same effect; and who may lag a step."""
        urgent, deferred, overlapped = [], [], []
        rules_read_steps = self._has_self_play or self._lessons.can_advance
        for behavior in self._behaviors:
            if behavior.overlaps:
                overlapped.append(behavior)
            elif not rules_read_steps and behavior.trainer.keeps_policy(behavior.arrived):
                deferred.append(behavior)
            else:
                urgent.append(behavior)
        return urgent, deferred, overlapped

    @property
    def _has_self_play(self) -> bool:
        return any(behavior.settings.self_play for behavior in self._behaviors)

    def _learn(self, report: Report, behaviors: list[Behavior]) -> None:
        for behavior in behaviors:
            players = _player_count(report) if self._env.player.counts_scene_steps else 1
            behavior.learn(players, partial(self._lessons.statistics, behavior.name))
            self.timing.lap("updating")

    def _change_rules(self) -> bool:
        """Advance self-play and the lessons. Returns whether the environment must be reset."""
        resets = False
        if self._trains and self._has_self_play:
            steps = {behavior.name: behavior.step for behavior in self._behaviors}
            # At the run's end nobody gives up a turn, so that a higher max_steps continues the same run.
            finished = [] if self._is_finished() else [each.name for each in self._behaviors if each.finished]
            swapped, resets = self._roster.self_play.step(steps, finished)
            if swapped or resets:
                self._roster.seat_opponents()
        progress = {
            behavior.name: behavior.step / behavior.settings.max_steps for behavior in self._behaviors
        }
        change = self._lessons.step(progress, resetting=resets)
        if change.changed:
            self._env.set_parameters(self._lessons.parameters())
        return change.reset

    def _act(self, report: Report) -> dict[str, Actions]:
        seats = {full_name: self._roster.seats[full_name] for full_name in report.steps}
        return {
            name: seat.behavior.act(seat.team) for name, seat in seats.items() if seat.team.rollout.waiting
        }

    def _is_checkpoint_due(self) -> bool:
        frequency = self._options.save_freq
        due = frequency is not None and self._scene_steps % frequency == 0
        for behavior in self._behaviors:
            interval = behavior.settings.checkpoint_interval
            due |= behavior.step // interval > behavior.saved_step // interval
        return due

    def save(self, at_exit: bool) -> None:
        """Checkpoint every behavior. After a fault, a resumed run starts new episodes."""
        self._take_back_guesses()
        self._saves += 1
        env, report = self._env, self._unread
        state: State = {
            "seed": self._seed,
            "saves": self._saves,
            "scene_steps": self._scene_steps,
            "full_names": list(self._roster.seats),
            "lessons": self._lessons.state(),
            "self_play": self._roster.self_play.state(),
        }
        if report and isinstance(env, Resumable):
            state |= {"environment": env.state(), "report": _report_state(report)}
        self._archive.save([behavior for behavior in self._behaviors if behavior.is_open], state, at_exit)


def _player_count(report: Report) -> int:
    players = {agent >> PLAYER_SHIFT for steps in report.steps.values() for agent in steps.agent_id.tolist()}
    return max(len(players), 1)


def _report_state(report: Report) -> State:
    return {"steps": list(report.steps.items()), "statistics": report.statistics}


def _report_from(state: State) -> Report:
    steps = {name: Steps(*fields) for name, fields in state["steps"]}
    return Report(
        {name: each._replace(cameras=tuple(each.cameras)) for name, each in steps.items()},
        tuple(Statistic(*fields) for fields in state["statistics"]),
    )
