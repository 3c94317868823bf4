"""Applying curricula and self-play to a run's behaviors and its environment."""

from collections.abc import Iterable

from mlagents_tf.config.schema import Config
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import State, Steps
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.envs.base import Environment
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.behaviors.collector import Team
from mlagents_tf.run.behaviors.manager import BehaviorManager
from mlagents_tf.run.rules.lessons import Lessons
from mlagents_tf.run.rules.self_play import SelfPlay
from mlagents_tf.run.starts.resuming import SavedRun


class SceneRules:
    def __init__(
        self,
        config: Config,
        env: Environment,
        manager: BehaviorManager,
        first_lesson: int,
        saved: SavedRun | None,
    ) -> None:
        """A `first_lesson` above 0 overrides the saved lessons."""
        self._env, self._manager, self._behaviors = env, manager, manager.behaviors.values()
        self._trains = not config.checkpoint_settings.inference
        self._has_self_play = False
        seed = config.env_settings.seed
        self._self_play = SelfPlay(
            config,
            lambda name: manager.behaviors[name].trainer.actor.weights(),
            generator(seed, "self-play"),
            saved.torch_run.ratings if saved else None,
        )
        self.lessons = Lessons(config, seed, first_lesson, self._self_play.rating)
        if saved and saved.run_state:
            if not first_lesson:
                self.lessons.load_state(saved.run_state["lessons"])
            if self._trains:
                self._self_play.load_state(saved.run_state["self_play"])
        elif saved and not first_lesson:
            self.lessons.continue_from(saved.legacy_lessons)

    @property
    def read_training_steps(self) -> bool:
        """Whether `step` depends on the behaviors' step counts, so that their learning cannot be deferred."""
        return self._has_self_play or self.lessons.can_advance

    def join(self, teams: Iterable[tuple[Behavior, Team]]) -> None:
        """Take in teams that have just appeared."""
        for behavior, team in teams:
            self._has_self_play |= behavior.settings.self_play is not None
            if self._trains:
                self._self_play.join(behavior.name, team.number)
        self._set_opponents()

    def observe(self, behavior: Behavior, team: Team, steps: Steps, finished: Trajectories | None) -> None:
        """Rate a team's games, and note the returns of the trajectories that `steps` finished."""
        if behavior.settings.self_play:
            outcomes = steps._replace(reward=steps.total_reward)  # A team's win is often a group reward.
            behavior.add_statistics(self._self_play.observe(behavior.name, team.number, outcomes))
        if finished:
            self.lessons.add_returns(behavior.name, finished.episode_returns[finished.done])

    def step(self) -> bool:
        """Advance self-play and the lessons. Returns whether the environment must be reset."""
        changes_team = self._trains and self._has_self_play and self._step_self_play()
        progress = {}
        if self.lessons.can_advance:
            progress = {each.name: each.step / each.settings.max_steps for each in self._behaviors}
        change = self.lessons.step(progress, resetting=changes_team)
        if change.changed:
            self.send_parameters()
        return change.reset

    def send_parameters(self) -> None:
        self._env.set_parameters(self.lessons.parameters())

    def lesson_numbers(self, behavior: str) -> dict[str, float]:
        """By the tag that each has in this behavior's summaries."""
        return {each.tag: each.value for each in self.lessons.statistics(behavior)}

    def state(self) -> State:
        return {"lessons": self.lessons.state(), "self_play": self._self_play.state()}

    def _step_self_play(self) -> bool:
        steps = {behavior.name: behavior.step for behavior in self._behaviors}
        # At the run's end nobody gives up a turn, so that a higher max_steps continues the same run.
        finished = [] if self._manager.finished else [each.name for each in self._behaviors if each.finished]
        swapped, changes_team = self._self_play.step(steps, finished)
        if swapped or changes_team:
            self._set_opponents()
        return changes_team

    def _set_opponents(self) -> None:
        for behavior, team in self._manager.teams.values():
            team.play_with(self._self_play.opponent_weights(behavior.name, team.number))
