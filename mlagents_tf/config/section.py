"""A behavior's section once read, with what is to be said about it."""

import dataclasses
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mlagents_tf.config.behavior_settings import BehaviorSettings, LearnedSignalSettings
from mlagents_tf.core.errors import ConfigError


@dataclass(frozen=True)
class Section:
    """A behavior's settings, or why there are none. Its messages are held until a behavior uses it."""

    settings: BehaviorSettings | None
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    other_family: "Section | None" = field(default=None, compare=False)
    """What the same lines mean with the other family's numerics and defaults, if they allow both."""
    fixed_by: str = field(default="its settings are fixed", compare=False)
    """Or else why they allow only one."""
    reason: str = field(default="", compare=False)
    """Why it has a family that it did not name."""
    sign_of_torch: str = field(default="", compare=False)
    """Why its author may have meant the PyTorch build, which it does not follow."""

    def in_family(self, family: str) -> "Section | None":
        is_own = self.settings is None or self.settings.switches.family == family
        return self if is_own else self.other_family

    def fixed_to(self, family: Any, reason: str) -> "Section":
        """See `Config.use_family`."""
        section = self.in_family(family)
        if section is None:
            raise ConfigError(self._conflict(family, reason))
        if section is not self:
            settings = section.settings
            if settings and settings.numerics == "corrected":
                settings = dataclasses.replace(settings, family=family)
            section = dataclasses.replace(section, settings=settings, reason=reason)
        fixed_by = reason if self.other_family else self.fixed_by
        return dataclasses.replace(section, other_family=None, fixed_by=fixed_by)

    def messages(self) -> Iterator[tuple[int, str]]:
        """Each with its level of logging."""
        yield from ((logging.WARNING, warning) for warning in self.warnings)
        if (settings := self.settings) is None:
            return
        if self.reason:
            key = "family" if settings.numerics == "corrected" else "numerics"
            yield logging.INFO, f"Using `{key}: {getattr(settings, key)}`, because {self.reason}."
        if self.sign_of_torch:
            advice = f"{settings.way_to_torch} to follow ML-Agents 1.1.0 in a new run."
            now = f"numerics {settings.numerics} follow the TensorFlow build"
            yield logging.WARNING, f"{self.sign_of_torch}, but {now}. {advice}{self._other_widths(settings)}"

    def _other_widths(self, settings: BehaviorSettings) -> str:
        other = self.other_family.settings if self.other_family else None
        widths = [
            f"{name} is {own.encoding_size} wide here and {there.encoding_size} there"
            for (name, own), there in zip(
                settings.reward_signals.items(), other.reward_signals.values() if other else ()
            )
            if isinstance(own, LearnedSignalSettings)
            and isinstance(there, LearnedSignalSettings)
            and own.encoding_size != there.encoding_size
        ]
        return f" By default, {'; '.join(widths)}." if widths else ""

    def _conflict(self, family: str, reason: str) -> str:
        assert self.settings
        if family == "torch":
            fix = self.settings.way_to_torch
        elif self.settings.numerics == "corrected" or self.settings.family:
            fix = "Set `family: tensorflow`"
        else:
            fix = "Set `numerics` to `legacy` or `corrected`"
        return (
            f"The {family} family of networks is needed, because {reason}. But {self.fixed_by}, "
            f"which means the {self.settings.switches.family} family. {fix}. "
            "Saved weights never change family: for that, start a new run under another --run-id."
        )
