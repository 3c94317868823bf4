"""A run's `configuration.yaml`: resuming with it, and naming what a resume changes in it."""

import dataclasses
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mlagents_tf import __version__
from mlagents_tf.config.dump import as_yaml, dump_behavior, dump_config
from mlagents_tf.config.load import load_config
from mlagents_tf.config.readers.overrides import PARAMETERS
from mlagents_tf.config.schema import Config, Section
from mlagents_tf.core import held, pending
from mlagents_tf.core.errors import InputError, describe_error
from mlagents_tf.run.storage.folder import CONFIGURATION_HEADER, RunFolder

_PLAYER_BLOCKS = ("env_settings", "engine_settings")

logger = logging.getLogger(__name__)


def own_configuration(path: Path, given: Config) -> Config:
    """The config at `path`, under the overrides, flags and curricula of `given`, which came from no file."""
    if not path.exists():
        logger.warning("There is no %s and no config was given, so the default settings are used.", path)
    held.require_readable(path)
    own = load_config(path if path.exists() else None, overrides=given.overrides)
    place = given.checkpoint_settings  # The folder may have been moved or renamed.
    if not place.initialize_from and not place.inference:
        place = dataclasses.replace(place, initialize_from=own.checkpoint_settings.initialize_from)
    blocks: dict[str, Any] = {}
    for name in _PLAYER_BLOCKS:
        block = getattr(given, name)
        chosen = {key: value for key, value in vars(block).items() if value != getattr(type(block)(), key)}
        # A policy is usually watched elsewhere than it was trained: in the editor, or with graphics.
        blocks[name] = block if place.inference else dataclasses.replace(getattr(own, name), **chosen)
    return dataclasses.replace(
        own,
        environment_parameters=own.environment_parameters | given.environment_parameters,
        checkpoint_settings=place,
        stated_env_settings=given.stated_env_settings if place.inference else own.stated_env_settings,
        **blocks,
    )


class ConfigurationFile:
    """Reads what an earlier launch recorded at once."""

    def __init__(self, folder: RunFolder, resume: bool) -> None:
        self._path, self._resume = folder.configuration, resume
        self._recorded: Config | None = None
        self._written: dict[str, Any] = {}
        self.changes: list[str] = []
        """What this launch has changed so far, in words."""
        self._unseen: dict[str, Section] = {}
        """The earlier launch's sections, until their behaviors appear."""
        if folder.last_configuration.exists():
            self._read(folder.last_configuration)

    def _read(self, path: Path) -> None:
        loader = logging.getLogger(load_config.__module__)
        was_disabled, loader.disabled = loader.disabled, True  # Its warnings are not about this launch.
        try:
            held.require_readable(path)
            self._recorded = load_config(path)
        except (InputError, held.HeldError) as error:
            if self._resume:
                logger.warning("Cannot tell which settings this resume changes. %s", describe_error(error))
            return
        finally:
            loader.disabled = was_disabled
        if self._resume:
            self._written = _document(self._recorded, self.behaviors)
            self._unseen = dict(self._recorded.sections)

    @property
    def behaviors(self) -> list[str]:
        """Those of the earlier launch."""
        sections = self._recorded.sections if self._recorded else {}
        return [name for name, section in sections.items() if section.settings]

    def write(self, config: Config, behaviors: Iterable[str]) -> None:
        """A behavior of an earlier launch keeps its section until it appears again."""
        names = list(behaviors)
        earlier, now = self._written.get("behaviors", {}), _document(config, names)
        for name in self._unseen.keys() & names:  # A file need not name the family it trained in.
            settings = config.for_late_behavior(name)
            section = self._unseen.pop(name).in_family(settings.switches.family)
            if section and section.settings:
                earlier[name] = dump_behavior(section.settings) | {"family": settings.family}
        now["behaviors"] = earlier | now["behaviors"]
        if self._written:
            changes = [
                change
                for name in earlier
                for change in _changes(earlier[name], now["behaviors"][name], f"behaviors.{name}")
            ]
            for key in (PARAMETERS, *_PLAYER_BLOCKS):
                changes += _changes(self._written[key], now[key], key)
            self.changes += changes
            for change in changes:
                logger.info("This resume changes %s.", change)
        document = dump_config(config, names) | {"behaviors": now["behaviors"]}
        pending.rewrite_text(self._path, f"{CONFIGURATION_HEADER} {__version__}\n{as_yaml(document)}")
        self._written = now


def _document(config: Config, behaviors: list[str]) -> dict[str, Any]:
    """With the blocks that a dump leaves out while they have their defaults."""
    silent = {name: Section(section.settings) for name, section in config.sections.items()}
    dumped = dump_config(dataclasses.replace(config, sections=silent), behaviors)
    players = {key: dataclasses.asdict(getattr(config, key)) for key in _PLAYER_BLOCKS}
    return {PARAMETERS: {}} | dumped | players


def _changes(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{path}.{key}")
        if path.endswith(".reward_signals") and old.keys() == new.keys() and list(old) != list(new):
            yield f"the order of {path} from {', '.join(old)} to {', '.join(new)}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from _changes(*pair, f"{path}[{index}]")
    elif old != new:
        was, now = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        yield f"{path} from {was} to {now}"
