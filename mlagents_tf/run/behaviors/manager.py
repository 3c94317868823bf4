"""The behaviors and teams of a run, which are known only once their agents report."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing

from mlagents_tf.algorithms.registry import trainer_class
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import split_team
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import BehaviorSpec, Steps
from mlagents_tf.data.room import BufferPlan, require_room
from mlagents_tf.envs.base import Environment, PlayerInfo
from mlagents_tf.export.nn.exporter import why_not_nn
from mlagents_tf.export.onnx.exporter import try_export
from mlagents_tf.export.unity.packages import loads_only_nn
from mlagents_tf.metrics.summaries import Summary
from mlagents_tf.run.behaviors.behavior import Behavior
from mlagents_tf.run.behaviors.collector import Team
from mlagents_tf.run.behaviors.family import choose_settings
from mlagents_tf.run.behaviors.learner import Learner
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.storage.compatibility import is_same_behavior
from mlagents_tf.run.storage.run_storage import RunStorage

logger = logging.getLogger(__name__)


class BehaviorManager:
    """Makes and owns them, with their checkpoints or initial weights from `storage`. It writes no file."""

    def __init__(
        self,
        config: Config,
        env: Environment,
        options: RunOptions,
        storage: RunStorage,
        on_summary: Callable[[Behavior, Summary], None],
    ) -> None:
        self._config, self._env, self._options = config, env, options
        self._storage, self._on_summary = storage, on_summary
        self._trains = not config.checkpoint_settings.inference
        self._sessions = ExitStack()
        self._awaited: list[Learner] = []
        self.behaviors: dict[str, Behavior] = {}
        self.teams: dict[str, tuple[Behavior, Team]] = {}
        """By full name, `Name?team=N`."""

    @property
    def finished(self) -> bool:
        """Every behavior that the run waits for has reached its `max_steps`."""
        return bool(self.behaviors) and all(learner.finished for learner in self._awaited)

    def add_teams(self, full_names: Iterable[str], keeps_episodes: bool) -> list[tuple[Behavior, Team]]:
        """Make a team, and if need be a behavior, for each name that is new. Returns them, lowest team first.

        Args:
            keeps_episodes: the environment goes on from where a checkpoint left it.
        """
        is_late = bool(self.behaviors)
        new = sorted((each for each in full_names if each not in self.teams), key=lambda n: split_team(n)[1])
        for full_name in new:
            name, number = split_team(full_name)
            spec = self._env.specs[full_name]
            if name not in self.behaviors:
                self.behaviors[name] = self._make_behavior(name, spec, is_late, keeps_episodes)
            behavior = self.behaviors[name]
            if not is_same_behavior(spec, behavior.spec):
                raise InputError(
                    f"The teams of {name} differ in sensors or actions. Give them different names."
                )
            self.teams[full_name] = behavior, behavior.collector.team(number)
        return [self.teams[full_name] for full_name in new]

    def require_room(self, steps: Mapping[str, Steps]) -> None:
        """Refuse buffers that the run would fill beyond the machine's memory. `steps` is by full name."""
        examples = {split_team(name)[0]: each for name, each in steps.items() if len(each.agent_id)}
        plans = []
        for name, behavior in self.behaviors.items() if self._trains else ():
            example, trainer = examples.get(name), behavior.trainer
            left = behavior.learner.last_step - behavior.step
            if example and self._env.player.counts_scene_steps:
                left *= len(example.agent_id)
            emptied_at = behavior.settings.hyperparameters.buffer_size if trainer.is_on_policy else None
            width = trainer.actor.spec.memory_size
            plans.append(BufferPlan(name, behavior.spec, trainer.buffer, left, emptied_at, width, example))
        require_room(plans)

    def close(self) -> None:
        self._sessions.close()

    def _make_behavior(self, name: str, spec: BehaviorSpec, is_late: bool, keeps_episodes: bool) -> Behavior:
        config, options, player = self._config, self._options, self._env.player
        if not is_late:
            config.require_section(name)
        self._storage.settle_settings(name)
        settings = choose_settings(config, name, spec)
        seed = int(generator(config.env_settings.seed, "behavior", name).integers(2**63))
        trainer = trainer_class(settings.trainer_type)(spec, settings, seed, options.engine, not options.cpu)
        self._sessions.enter_context(closing(trainer))
        is_awaited = self._check_section(name, is_late)
        if not player.counts_scene_steps:
            trainer.buffer.limit(settings.max_steps)
        state, rng = self._storage.restore(name, trainer), generator(seed, "actions")
        behavior = Behavior(name, trainer, state, player, rng, self._trains, self._on_summary)
        self._sessions.enter_context(closing(behavior.collector))
        if not keeps_episodes:
            behavior.drop_episodes()
        if self._trains:
            try_export(behavior.policy())
            if loads_only_nn(player.unity_package) and (reason := why_not_nn(trainer.actor.spec)):
                logger.warning("This player loads only .nn files, and %s will get none: %s.", name, reason)
        if is_awaited:
            self._awaited.append(behavior.learner)
        _introduce(behavior, player)
        return behavior

    def _check_section(self, name: str, is_late: bool) -> bool:
        """Warn if the config has none for the behavior. Returns whether the run waits for it to finish."""
        config = self._config
        if config.has_section(name) or (config.has_defaults and not is_late):
            return True
        # The built-in max_steps is nobody's choice, and must not prolong a run whose length was chosen.
        is_awaited = config.has_defaults or not (is_late and config.sections)
        logger.warning(
            "%s has no section for the behavior %s, which trains on the defaults%s.",
            config.source,
            name,
            "" if is_awaited else " until the others finish",
        )
        return is_awaited


def _introduce(behavior: Behavior, player: PlayerInfo) -> None:
    settings, memory = behavior.settings, behavior.settings.network_settings.memory
    network = f"{memory.cell.upper()} with initial_state {memory.initial_state}" if memory else "feed-forward"
    switched = f", family {settings.family}" if settings.family else ""
    switched += "".join(f", {name} {'on' if on else 'off'}" for name, on in settings.corrections.items())
    logger.info(
        "%s: %s, %s, numerics %s%s.",
        behavior.name,
        settings.trainer_type.upper(),
        network,
        settings.numerics,
        switched,
    )
    numerics = behavior.trainer.numerics
    if memory and not numerics.own_critic_memory:
        logger.info(
            "As in ML-Agents 1.1.0, all agents share one critic memory (T2); "
            "`corrections: {T2: true}` mends that."
        )
    elif memory and numerics.family != "torch" and not numerics.store_critic_memory:
        logger.info(
            "Legacy numerics keep known faults in recurrent training; `numerics: corrected` mends them."
        )
    spec = behavior.spec
    # With one channel, both orders are the same.
    has_channels = any(sensor.uncompressed and sensor.shape[-1] > 1 for sensor in spec.sensors)
    if player.misdeclares_image_order and spec.declared_order and has_channels:
        logger.warning(
            "%s reads its uncompressed images scrambled (uncompressed_order: declared), as earlier versions "
            "of this trainer did with package %s, so its model will play badly in Unity. Start a new run, "
            "or pass --set uncompressed_order=auto and let this one adapt.",
            behavior.name,
            player.unity_package,
        )
    if player.counts_scene_steps:
        logger.info(
            "This player is from ML-Agents 0.13, so max_steps and summary_freq count steps of the scene."
        )
    if behavior.finished:
        logger.info("%s has already reached max_steps. Raise it to train further.", behavior.name)
