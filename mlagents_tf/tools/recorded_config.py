"""The config of an old run, rebuilt from the hyperparameters in its event files."""

import dataclasses
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mlagents_tf.config.dump import dump_behavior
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import ConfigError, InputError
from mlagents_tf.core.names import split_team
from mlagents_tf.tools.compare.builds import build_of, recorded_document
from mlagents_tf.tools.compare.curves import LoggedRun
from mlagents_tf.tools.compare.folders import walk_runs
from mlagents_tf.tools.compare.settings import varying

logger = logging.getLogger(__name__)


def recorded_config(path: Path, overrides: Iterable[str]) -> Config:
    """Each behavior's settings at its last launch. Warns of what the logs cannot tell."""
    runs = [run for run in walk_runs(path, []) if any(log.section for log in run.logs)]
    if not runs:
        saved = next(path.glob("configuration.yaml"), None)
        advice = f"Give {saved}." if saved else "Up to ML-Agents 0.16 they are in summaries/, not in models/."
        raise InputError(f"{path} holds no event file with hyperparameters in it. {advice}")
    sections: dict[str, Any] = {}
    for run in runs:
        name = split_team(
            run.behavior or (run.path if run.path.is_dir() else run.path.parent).resolve().name
        )[0]
        section = _section(run, name)
        if sections.setdefault(name, section) != section:
            raise InputError(
                f"{path} holds several runs of {name} with different settings. Give one, such as {run.path}."
            )
        _warn_of_run(run, name)
    logger.warning(
        "Event files do not record the seed, the build, the number of builds, curricula, samplers or engine "
        "settings. Add any that the run had%s.",
        ", from its configuration.yaml" if any(path.glob("configuration.yaml")) else "",
    )
    return dataclasses.replace(
        config_from_mapping({"behaviors": sections}, overrides=overrides), source=str(path)
    )


def _section(run: LoggedRun, name: str) -> dict[str, Any]:
    document = recorded_document(run, name)
    assert document is not None
    try:
        return dump_behavior(config_from_mapping(document).for_behavior(name))
    except ConfigError as error:
        raise ConfigError(re.sub(r"(?m)^(\s*)config:", lambda m: f"{m[1]}{run.path}:", str(error))) from error


def _warn_of_run(run: LoggedRun, name: str) -> None:
    logger.info("%s was trained by %s.", name, build_of(run))
    if changed := varying([log.settings for log in run.logs]):
        listing = "; ".join(f"{key} was {', then '.join(values)}" for key, values in changed.items())
        logger.warning(
            "The launches of %s differed, and these are the last one's settings: %s.", name, listing
        )
    if run.counts_scene_steps:
        logger.warning(
            "The max_steps and summary_freq of %s count steps of the scene, as up to ML-Agents 0.13. With a "
            "later build, multiply them by the number of agents.",
            name,
        )
    if any(key.endswith("demo_path") for key in run.settings):
        logger.warning("%s learned from demonstrations, of which only the path is recorded.", name)
