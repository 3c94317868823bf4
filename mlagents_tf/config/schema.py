"""A whole config, once read, and every class of settings in it. All are frozen, and validated when made."""

import dataclasses
import logging
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mlagents_tf.config.behavior_settings import (
    BehavioralCloningSettings,
    BehaviorSettings,
    CuriositySettings,
    GAILSettings,
    LearnedSignalSettings,
    MemorySettings,
    NetworkSettings,
    PPOSettings,
    RewardSignalSettings,
    RNDSettings,
    SACSettings,
    SelfPlaySettings,
)
from mlagents_tf.config.parameters import ParameterSettings
from mlagents_tf.config.readers.validation import refusal, suggestion
from mlagents_tf.config.run_settings import CheckpointSettings, EngineSettings, EnvSettings
from mlagents_tf.config.section import Section
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import ConfigError

__all__ = [
    "BehaviorSettings",
    "BehavioralCloningSettings",
    "CheckpointSettings",
    "Config",
    "CuriositySettings",
    "EngineSettings",
    "EnvSettings",
    "GAILSettings",
    "LearnedSignalSettings",
    "MemorySettings",
    "NetworkSettings",
    "PPOSettings",
    "RNDSettings",
    "RewardSignalSettings",
    "SACSettings",
    "Section",
    "SelfPlaySettings",
]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Config:
    source: str = field(compare=False)
    """The file's name, for messages."""
    flat: bool
    sections: dict[str, Section]
    """By behavior name."""
    defaults: Section
    """`default` or `default_settings` if `has_defaults`, else the schema's defaults."""
    has_defaults: bool
    environment_parameters: dict[str, ParameterSettings]
    env_settings: EnvSettings
    engine_settings: EngineSettings
    checkpoint_settings: CheckpointSettings
    has_file: bool = field(default=True, compare=False)
    """False for the default config, which a resume replaces with the run's own."""
    overrides: tuple[str, ...] = field(default=(), compare=False)
    """As given, so that a resume can apply them to the run's own config."""
    stated_env_settings: frozenset[str] = field(default=frozenset(), compare=False)
    """The keys that the file or an override gave, even if with their defaults."""
    reread: Callable[[Sequence[str]], "Config"] | None = field(default=None, compare=False, repr=False)
    """Resolves the same document under other overrides."""
    _said: set[str] = field(default_factory=set, compare=False, repr=False)
    _chosen: dict[str, Section] = field(default_factory=dict, compare=False, repr=False)
    """By behavior, in place of its section: what a run has settled on."""

    @property
    def names_initial_weights(self) -> bool:
        sections = (*self.sections.values(), self.defaults)
        paths = (section.settings.init_path for section in sections if section.settings)
        return bool(self.checkpoint_settings.initialize_from or any(paths))

    @property
    def is_scored(self) -> bool:
        """Whether any behavior asks for evaluations, its best policy or a stop at a target."""
        settings = filter(None, (section.settings for section in (*self.sections.values(), self.defaults)))
        return any(each.eval_freq or each.keep_best or each.target_reward is not None for each in settings)

    def has_section(self, name: str) -> bool:
        """Whether the behavior has a section of its own. See also `has_defaults`."""
        return self._section(name) is not None

    def for_behavior(self, name: str) -> BehaviorSettings:
        """Its own section, or else the defaults. As in 0.15, a flat file must have one or the other."""
        self.require_section(arguments.instance("name", name, str, "a behavior's name"))
        return self.for_late_behavior(name)

    def require_section(self, name: str) -> None:
        if self.flat and not self.has_defaults and not self.has_section(name):
            raise ConfigError(
                f"{self.source}: has no section for the behavior {name}, and no default section. "
                f"Add either, or rename a section. {suggestion(name, self.sections)}"
            )

    def for_late_behavior(self, name: str) -> BehaviorSettings:
        """Like `for_behavior`, but a run that is under way does not end for the lack of a section."""
        section = self.section(name)
        self._announce(section)
        if section.settings is None:
            raise refusal(section.problems)
        return section.settings

    def section(self, name: str) -> Section:
        """The one that the behavior would use as things stand, even if broken. It logs nothing."""
        return self._chosen.get(name) or self._section(name) or self.defaults

    def for_run(self) -> "Config":
        """A copy for one run, which `use_family`, `use_section` and `suggest_torch` may then change."""
        return dataclasses.replace(self, _chosen={})

    def use_family(self, name: str, family: str, reason: str) -> None:
        """From now on, the behavior's settings have this family's numerics and defaults.

        Args:
            reason: completes "because ...", and names the behavior. It is logged if the settings change.

        Raises:
            ConfigError: if the config, or an earlier call, asks for the other family.
        """
        self._chosen[name] = self.section(name).fixed_to(family, reason)

    def use_section(self, name: str, section: Section) -> None:
        self._chosen[name] = section

    def suggest_torch(self, name: str, sign: str) -> None:
        """Give the reason for the behavior's one line that points to the PyTorch build's numerics."""
        self._chosen[name] = dataclasses.replace(self.section(name), sign_of_torch=sign)

    def check_usable(self) -> None:
        """Call before a player starts. Raises if no behavior could train; else warns of broken sections."""
        sections = self._written_sections()
        broken = {name: section for name, section in sections.items() if section.settings is None}
        if len(broken) == len(sections):
            raise refusal(problem for section in broken.values() for problem in section.problems)
        for name, section in broken.items():
            self._say_once(f"{section.problems[0]} This matters only if a behavior uses {name}.")

    def check_all(self) -> None:
        """Log the warnings and raise the problems of every section, used or not."""
        for section in self._written_sections().values():
            self._announce(section)
        problems = [problem for section in self._written_sections().values() for problem in section.problems]
        if problems and any(section.settings for section in self.sections.values()):
            raise ConfigError(
                f"{refusal(problems)}\nThe other sections are usable: name one with --behavior."
            )
        if problems:
            raise refusal(problems)

    def _written_sections(self) -> dict[str, Section]:
        defaults = {"the defaults": self.defaults} if self.has_defaults or not self.sections else {}
        return self.sections | defaults

    def _announce(self, section: Section) -> None:
        for level, line in section.messages():
            self._say_once(line, level)

    def _section(self, name: str) -> Section | None:
        """An accent can be spelled in two ways, and editors differ."""
        spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
        return next((self.sections[key] for key in spellings if key in self.sections), None)

    def _say_once(self, line: str, level: int = logging.WARNING) -> None:
        if line not in self._said:
            self._said.add(line)
            logger.log(level, "%s", line)
