"""Everything that a seed's run needs, worked out once and checked before anything starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.make import is_built_in
from mlagents_tf.tools.sweep.trainers import OfficialTrainer
from mlagents_tf.tools.sweep.translation import settings_in_use, spelled_out, translate

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    """Plain data, so that it can travel to another machine."""

    trainer: OfficialTrainer | None
    """None means mlagents_tf's own `train`."""
    env: str
    files: dict[str, str]
    recorded_files: dict[str, str]
    """What a rerun must match."""
    flags: list[str]
    num_envs: int
    max_steps: dict[str | None, int]
    """By behavior; None stands for any other."""
    awaits_any_behavior: bool
    """False if a behavior without a section, should it appear late, trains only until the others finish."""
    base_port: int | None
    """None lets each seed find free ports."""


def make_experiment(
    config: Config,
    env: str,
    trainer: OfficialTrainer | None,
    *,
    agents: int | None = None,
    behaviors: Sequence[str] = (),
    base_port: int | None = None,
) -> Experiment:
    """Warns of each setting that `trainer` cannot take. See `translate` for `agents` and `behaviors`."""
    for key in ("initialize_from", "inference"):
        if getattr(config.checkpoint_settings, key):
            raise InputError(
                f"{config.source}: a sweep cannot use checkpoint_settings.{key}. Remove it. "
                "To start every seed from one model, set init_path."
            )
    if trainer and is_built_in(env) and config.env_settings.env_args:
        raise InputError(
            f"With --trainer, write the options into --env, as {env}?key=value, not as env_args."
        )
    max_steps = {name: each.max_steps for name, each in settings_in_use(config, behaviors).items()}
    release = trainer.release if trainer else None
    translation = translate(config, release, agents=agents, behaviors=behaviors)
    for warning in translation.warnings:
        logger.warning("%s", warning)
    return Experiment(
        trainer=trainer,
        env=env if is_built_in(env) else str(Path(env).absolute()),
        files=translation.files,
        recorded_files=translation.files if trainer else spelled_out(config, behaviors),
        flags=translation.flags,
        num_envs=config.env_settings.num_envs,
        max_steps=max_steps,
        awaits_any_behavior=bool(trainer) or (not behaviors and (config.has_defaults or not config.sections)),
        base_port=base_port,
    )
