"""The training loop: observe, learn, apply the scene's rules, act."""

from collections.abc import Iterable, Sequence

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import Actions, State
from mlagents_tf.data.checks import check_finite
from mlagents_tf.envs.base import Environment, Report, Resumable
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.metrics.timing import Timing
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.behaviors.manager import BehaviorManager
from mlagents_tf.run.callbacks.base import Callback
from mlagents_tf.run.interrupts import Interrupts
from mlagents_tf.run.options import RunOptions, StopReason
from mlagents_tf.run.rules.scene import SceneRules
from mlagents_tf.run.scheduler import Scheduler
from mlagents_tf.run.storage.reports import report_from, report_state
from mlagents_tf.run.storage.run_storage import RunStorage


class Run:
    """Between steps, the environment's latest report waits unread, so the run can be saved whole.

    The constructor resets or restores the environment, and makes the behaviors that it reports. If that
    fails or is interrupted, the run folder is as it was.
    """

    def __init__(
        self,
        config: Config,
        env: Environment,
        storage: RunStorage,
        options: RunOptions,
        interrupts: Interrupts,
        callbacks: Sequence[Callback],
    ) -> None:
        self._config, self._env, self._storage = config, env, storage
        self._interrupts, self.callbacks = interrupts, callbacks
        self._step_hooks = [each.on_step for each in callbacks if type(each).on_step is not Callback.on_step]
        self.stop_reason: StopReason | None = None
        """A callback sets it to end the run after this step."""
        self._manager = BehaviorManager(config, env, options, storage, self._on_summary)
        self.rules = SceneRules(config, env, self._manager, options.lesson, storage.saved)
        self.behaviors: list[Behavior] = []
        """Those that have started. More can appear at any step."""
        self.scene_steps: int = storage.run_state["scene_steps"] if storage.run_state else 0
        try:
            self._report: Report | None = self._first_report()
        except BaseException:
            self.close()
            raise
        self.timing = Timing()
        self._scheduler = Scheduler(env, self.behaviors, interrupts, self.timing)

    @property
    def finished(self) -> bool:
        return self._manager.finished

    def step(self) -> None:
        """One step of the scene. After an error, the run can still be saved, but not stepped."""
        report, self._report = self._report, None
        assert report is not None, "an earlier step failed"
        self._observe(report)
        while not report.ends_step:
            report = self._scheduler.take_turn(report, self._act(report))
            self._observe(report)
        self._scheduler.learn(report, may_defer=not self.rules.read_training_steps)
        if self.rules.step():
            self._report = self._scheduler.reset_environment()
        else:
            self._report = self._scheduler.step_environment(self._act(report))
        self.scene_steps += 1
        for on_step in self._step_hooks:
            on_step(self)
        self.timing.lap("other")

    def state(self) -> State:
        """What belongs to no one behavior. Without the environment's, a resumed run starts new episodes."""
        state: State = {
            "seed": self._config.env_settings.seed,
            "scene_steps": self.scene_steps,
            "full_names": list(self._manager.teams),
            **self.rules.state(),
        }
        if self._report and isinstance(self._env, Resumable):
            state |= {"environment": self._env.state(), "report": report_state(self._report)}
        return state

    def close(self) -> None:
        self._manager.close()

    def _observe(self, report: Report) -> None:
        for full_name, steps in report.steps.items():
            check_finite(full_name, self._env.specs[full_name], steps)
        if not report.steps.keys() <= self._manager.teams.keys():
            self._add_teams(report.steps, report)
            self._start_new_behaviors()
        for behavior in self.behaviors:
            if report.lost_players:
                behavior.drop_episodes(report.lost_players)
            if report.statistics:
                behavior.add_statistics(report.statistics)
        for full_name, steps in report.steps.items():
            behavior, team = self._manager.teams[full_name]
            self.rules.observe(behavior, team, steps, behavior.observe(team, steps))
        self.timing.lap("acting")

    def _act(self, report: Report) -> dict[str, Actions]:
        actions = {}
        for full_name in report.steps:
            behavior, team = self._manager.teams[full_name]
            if team.rollout.waiting:
                actions[full_name] = behavior.act(team)
        self.timing.lap("acting")
        return actions

    def _on_summary(self, behavior: Behavior, summary: Summary) -> None:
        summary = summary._replace(scalars=summary.scalars | self.rules.lesson_numbers(behavior.name))
        for callback in self.callbacks:
            callback.on_summary(behavior, summary)

    def _first_report(self) -> Report:
        saved = self._storage.run_state
        report = self._restore_environment(saved) if saved else None
        self.rules.send_parameters()
        if saved and report:
            self._add_teams(saved["full_names"], report, keeps_episodes=True)
        else:
            report = self._interrupts.wait_for(self._env.reset)
            self._add_teams(report.steps, report)
        self._interrupts.raise_if_requested()  # The last moment at which nothing has been written.
        self._start_new_behaviors()
        return report

    def _restore_environment(self, saved: State) -> Report | None:
        """The report that was waiting at the checkpoint, if the environment can go on from there."""
        env = self._env
        if not isinstance(env, Resumable) or "environment" not in saved:
            return None
        if self._config.checkpoint_settings.inference or not self._storage.is_consistent:
            return None
        if sorted(env.specs) != sorted(saved["full_names"]):
            return None
        try:
            env.load_state(saved["environment"])
        except InputError:  # Another task or number of agents: its episodes start afresh.
            return None
        return report_from(saved["report"], env.specs)

    def _add_teams(self, full_names: Iterable[str], report: Report, keeps_episodes: bool = False) -> None:
        self.rules.join(self._manager.add_teams(full_names, keeps_episodes))
        self._manager.require_room(report.steps)

    def _start_new_behaviors(self) -> None:
        behaviors = self._manager.behaviors
        if behaviors and not self._config.checkpoint_settings.inference:
            self._storage.write_configuration(self._config, behaviors)
        for behavior in behaviors.values():
            if behavior not in self.behaviors:
                for callback in self.callbacks:
                    callback.on_behavior_start(behavior)
                self.behaviors.append(behavior)
