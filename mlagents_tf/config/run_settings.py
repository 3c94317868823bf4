"""The settings that belong to the whole run, and their defaults."""

from typing import Annotated, Literal

from pydantic import Field

from mlagents_tf.config.fields import (
    WORD,
    Count,
    Integer,
    NonNegative,
    Positive,
    Real,
    Size,
    no_effect,
    settings,
)


@settings
class EnvSettings:
    """The players."""

    env_path: str | None = None
    """A Unity build, `task:NAME` or `gym:ID`. Without it, the trainer waits for the editor."""
    env_args: tuple[str, ...] = ()
    """Arguments passed on to the build."""
    base_port: Annotated[Count, Field(le=65535)] = 5005
    """The first build's port. Each further build takes the next."""
    num_envs: Size = 1
    """Builds that run at once."""
    env_groups: Annotated[Integer, Field(ge=0)] = 0
    """Groups of builds that take turns, so that some simulate while others are answered. With 1, all step
    together. With 0, it follows from `num_envs` alone."""
    num_areas: Size = 1
    """Training areas in each build, for scenes that replicate theirs."""
    seed: Annotated[Integer, Field(ge=-1)] = -1
    """The run's seed. With -1, one is drawn."""
    timeout_wait: Positive = 60
    """Seconds to wait for a player to answer."""
    max_lifetime_restarts: Annotated[Integer, Field(ge=-1)] = 10
    """How often a failed player is restarted in a run. With -1, without limit."""
    restarts_rate_limit_n: Annotated[Integer, Field(ge=-1)] = 1
    """The most restarts within `restarts_rate_limit_period_s`. With -1, no limit."""
    restarts_rate_limit_period_s: NonNegative = 60
    """The seconds over which `restarts_rate_limit_n` is counted."""
    asynchronous: bool = False
    """Do not wait for the slowest player. A seed then no longer fixes the run."""
    uncompressed_order: Annotated[Literal["auto", "declared"], WORD] = "auto"
    """How uncompressed images and grids are read: `auto` as the player's package really sends them, or
    `declared` as their shape says, which scrambles those of Unity packages 3.0 to 4.0.0."""


@settings
class EngineSettings:
    """Unity's engine."""

    width: Integer = 84
    """Of the window, in pixels."""
    height: Integer = 84
    """Of the window, in pixels."""
    quality_level: Integer = 5
    """Unity's quality level."""
    time_scale: Real = 20.0
    """Simulated seconds per second."""
    target_frame_rate: Integer = -1
    """Frames a second to aim for. With -1, as many as possible."""
    capture_frame_rate: Integer = 60
    """Frames per simulated second."""
    no_graphics: bool = False
    """Start builds without rendering. Cameras then see nothing."""
    no_graphics_monitor: bool = no_effect(False)
    """Every build follows `no_graphics`."""


@settings
class CheckpointSettings:
    """Where a run is kept. `resume` and `force` count only on the command line, never in a file."""

    run_id: str = "ppo"
    """The name of the run's folder."""
    initialize_from: str | None = None
    """An earlier run whose weights this one starts from."""
    results_dir: str = "results"
    """The folder that holds the runs."""
    inference: bool = False
    """Play without training."""


RUN_BLOCKS: dict[str, type] = {
    "env_settings": EnvSettings,
    "engine_settings": EngineSettings,
    "checkpoint_settings": CheckpointSettings,
}
