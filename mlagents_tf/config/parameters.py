"""Environment parameters: their samplers and lessons. Every era's curricula are turned into this form."""

from typing import Annotated, Any, Literal

from pydantic import Field

from mlagents_tf.config.fields import (
    WORD,
    Count,
    Integer,
    Interval,
    Real,
    Threshold,
    if_too_low,
    settings,
    usually,
)


@settings
class SamplerSettings:
    """What every sampler has."""

    seed: Annotated[Integer, Field(ge=-1)] = if_too_low(-1, use=-1)
    """With -1, it follows from the run's seed."""
    resampling_interval: Interval | None = None
    """As up to 0.17: the trainer draws one value for the whole scene, and after this many environment steps
    draws another and resets it. If empty, the player draws whenever the game asks."""

    @property
    def values(self) -> tuple[float, ...]:
        """As in `core.types.Sampler`."""
        raise NotImplementedError


@settings
class ConstantSettings(SamplerSettings):
    """Always the same value. A plain number means the same."""

    value: Threshold = 0.0
    """The value."""

    @property
    def values(self) -> tuple[float, ...]:
        return (self.value,)


@settings
class UniformSettings(SamplerSettings):
    """Any value in a range."""

    min_value: Real = 0.0
    """The lowest value."""
    max_value: Real = 1.0
    """The highest value."""

    def __post_init__(self) -> None:
        if self.min_value > self.max_value and not self.resampling_interval:  # 0.17 accepted it.
            raise ValueError(f"min_value {self.min_value} is above max_value {self.max_value}. Swap them.")

    @property
    def values(self) -> tuple[float, ...]:
        return (self.min_value, self.max_value)


@settings
class GaussianSettings(SamplerSettings):
    """A normal distribution."""

    mean: Real = 1.0
    """Its mean."""
    st_dev: Real = usually(1.0, 0)
    """Its standard deviation."""

    @property
    def values(self) -> tuple[float, ...]:
        return (self.mean, abs(self.st_dev))


@settings
class MultiRangeUniformSettings(SamplerSettings):
    """Any value in several ranges, each as likely as it is wide."""

    intervals: Annotated[tuple[tuple[Real, Real], ...], Field(min_length=1)] = ((0.0, 1.0),)
    """Pairs of a lowest and a highest value."""

    def __post_init__(self) -> None:
        for low, high in self.intervals:
            if low > high and not self.resampling_interval:  # 0.17 accepted it.
                raise ValueError(f"the interval [{low}, {high}] ends below its start. Swap its ends.")

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(end for interval in self.intervals for end in sorted(interval))


SAMPLERS: dict[str, type[SamplerSettings]] = {
    "constant": ConstantSettings,
    "uniform": UniformSettings,
    "gaussian": GaussianSettings,
    "multirangeuniform": MultiRangeUniformSettings,
}


def sampler_type(sampler: SamplerSettings) -> Any:
    return next(name for name, kind in SAMPLERS.items() if type(sampler) is kind)


@settings
class CompletionCriteria:
    """When a lesson ends."""

    behavior: str
    """The behavior that is measured."""
    measure: Annotated[Literal["reward", "progress", "elo"], WORD] = "reward"
    """The mean return of the latest episodes, the share of `max_steps` that is done, or the rating in
    self-play."""
    threshold: Threshold = 0.0
    """What the measure must exceed."""
    min_lesson_length: Count = if_too_low(0, use=0)
    """Episodes that must end first."""
    signal_smoothing: bool = True
    """Compare 0.75 of the measure plus 0.25 of the last such mix."""
    require_reset: bool = False
    """Reset the environment when the lesson ends. Under the rules of 0.15 it always is."""
    rules: Annotated[Literal["0.15", "0.18"], WORD] = "0.18"
    """Under `0.15` all of a behavior's parameters share one lesson number. Older curricula get it."""

    def __post_init__(self) -> None:
        if self.rules == "0.18" and self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is {self.threshold}, but progress runs from 0 to 1.")


@settings
class Lesson:
    """One stage of a parameter's curriculum."""

    name: str
    """Shown when the lesson starts."""
    value: SamplerSettings
    """A number, or a `sampler_type` with its `sampler_parameters`."""
    completion_criteria: CompletionCriteria | None = None
    """Needed in every lesson but the last."""


@settings
class ParameterSettings:
    """One environment parameter. A number or a sampler in its place is a curriculum of one lesson."""

    curriculum: tuple[Lesson, ...]
    """The lessons, in order."""
    overridden: tuple[tuple[Lesson, ...], ...] = ()
    """Other behaviors' 0.15 curricula for this parameter. They still advance and reset the environment, but
    their values are never sent."""
