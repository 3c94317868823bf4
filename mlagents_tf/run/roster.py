"""The behaviors and teams of a run, which are known only once their agents report."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.names import split_team
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Steps
from mlagents_tf.data.room import BufferPlan, require_room
from mlagents_tf.envs.base import Environment, PlayerInfo
from mlagents_tf.export.exporter import try_export
from mlagents_tf.metrics.progress import Progress
from mlagents_tf.run.behavior import Behavior, Team
from mlagents_tf.run.options import RunOptions
from mlagents_tf.run.rules.self_play import SelfPlay
from mlagents_tf.run.storage.archive import Archive
from mlagents_tf.run.storage.compatibility import is_same_behavior
from mlagents_tf.run.storage.folder import RunFolder

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Seat:
    """What one full name, `Name?team=N`, stands for."""

    behavior: Behavior
    number: int
    team: Team


class Roster:
    def __init__(
        self,
        config: Config,
        env: Environment,
        folder: RunFolder,
        archive: Archive,
        options: RunOptions,
        progress: Progress,
    ) -> None:
        self._config, self._env, self._folder, self._archive = config, env, folder, archive
        self._options, self._progress = options, progress
        self._seed, self._inference = config.env_settings.seed, config.checkpoint_settings.inference
        self._has_begun = False
        self.behaviors: dict[str, Behavior] = {}
        self.seats: dict[str, Seat] = {}
        self.self_play = SelfPlay(
            config,
            lambda name: self.behaviors[name].trainer.actor.weights(),
            generator(self._seed, "self-play"),
        )

    def admit(self, full_names: Iterable[str], keeps_episodes: bool = False) -> None:
        """Make a behavior or a team for each name that is new. Nothing is written until `open`.

        Args:
            keeps_episodes: the environment goes on from where a checkpoint left it.
        """
        new = sorted(
            (name for name in full_names if name not in self.seats), key=lambda name: split_team(name)[1]
        )
        for full_name in new:
            name, number = split_team(full_name)
            spec = self._env.specs[full_name]
            if name not in self.behaviors:
                self._add(name, full_name, keeps_episodes)
            behavior = self.behaviors[name]
            if not is_same_behavior(spec, behavior.spec):
                raise InputError(
                    f"The teams of {name} differ in sensors or actions. Give them different names."
                )
            self.seats[full_name] = Seat(behavior, number, behavior.team(number))
            if not self._inference:
                self.self_play.join(name, number)
        self.seat_opponents()

    def require_room(self, steps: Mapping[str, Steps]) -> None:
        """Refuse buffers that the run would fill beyond the machine's memory. `steps` is by full name."""
        reports = {split_team(name)[0]: each for name, each in steps.items() if len(each.agent_id)}
        plans = []
        for name, behavior in self.behaviors.items():
            report, trainer, left = reports.get(name), behavior.trainer, behavior.last_step - behavior.step
            if report and self._env.player.counts_scene_steps:
                left *= len(report.agent_id)
            if behavior.trains:
                settings, width = behavior.settings, trainer.actor.spec.memory_size
                emptied_at = settings.hyperparameters.buffer_size if behavior.trainer.is_on_policy else None
                plans.append(BufferPlan(name, behavior.spec, trainer.buffer, left, emptied_at, width, report))
        require_room(plans)

    def seat_opponents(self) -> None:
        for seat in self.seats.values():
            seat.behavior.set_opponent(
                seat.number, self.self_play.opponent_weights(seat.behavior.name, seat.number)
            )

    def _add(self, name: str, full_name: str, keeps_episodes: bool) -> None:
        config, spec, player = self._config, self._env.specs[full_name], self._env.player
        settings = config.for_late_behavior(name) if self._has_begun else config.for_behavior(name)
        behavior = Behavior(name, spec, settings, player, self._seed, self._options, self._progress)
        self.behaviors[name] = behavior
        if not config.has_section(name) and (self._has_begun or not config.has_defaults):
            # The built-in max_steps is nobody's choice, and must not prolong a run whose length was chosen.
            behavior.is_awaited = config.has_defaults or not (self._has_begun and config.sections)
            logger.warning(
                "%s has no section for the behavior %s, which trains on the defaults%s.",
                config.source,
                name,
                "" if behavior.is_awaited else " until the others finish",
            )
        behavior.trains = not self._inference
        if not player.counts_scene_steps:
            behavior.trainer.buffer.limit(settings.max_steps)
        self._archive.fill(behavior)
        if not keeps_episodes:
            behavior.drop()
        if self._inference:
            behavior.last_step = behavior.step + settings.max_steps
        else:
            try_export(behavior.policy())
        _introduce(behavior, player)

    def open(self) -> None:
        """Write the configuration, and let the new behaviors write. Only now does --force remove a run."""
        if not self.behaviors:
            return
        if not self._inference:
            self._archive.open(self._config, self.behaviors)
        self._has_begun = True
        for name, behavior in self.behaviors.items():
            if not behavior.is_open:
                behavior.open(None if self._inference else self._folder.behavior(name))

    def close(self) -> None:
        for behavior in self.behaviors.values():
            behavior.close()


def _introduce(behavior: Behavior, player: PlayerInfo) -> None:
    settings, memory = behavior.settings, behavior.settings.network_settings.memory
    network = f"{memory.cell.upper()} with initial_state {memory.initial_state}" if memory else "feed-forward"
    switched = "".join(f", {name} {'on' if on else 'off'}" for name, on in settings.corrections.items())
    logger.info(
        "%s: %s, %s, numerics %s%s.",
        behavior.name,
        settings.trainer_type.upper(),
        network,
        settings.numerics,
        switched,
    )
    if memory and not behavior.trainer.numerics.store_critic_memory:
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
