"""Find the runs under a path: a file, a folder of event files, a run folder, or any folder of those."""

import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mlagents_tf.config.readers.documents import read_document
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import PARTIAL_SUFFIX
from mlagents_tf.tools.compare.curves import LoggedRun, join_launches
from mlagents_tf.tools.compare.duplicates import without_copies
from mlagents_tf.tools.compare.logs import REWARD, is_event_file, read_csv, read_events
from mlagents_tf.tools.compare.settings import flatten_settings

_CONFIGURATION = "configuration.yaml"


def no_reward_error(paths: list[Path], notes: list[str]) -> InputError:
    problems = [f"{path} holds no event file or summary CSV with `{REWARD}` in it." for path in paths]
    return InputError("\n".join([*notes, *problems]))


def find_runs(path: Path) -> tuple[list[LoggedRun], list[str]]:
    """Every behavior of every run, and notes. A seed that did not finish is a run without curves."""
    notes: list[str] = []
    if not (found := walk_runs(path, notes)):
        raise no_reward_error([path], notes)
    runs = without_copies(found, notes)
    notes += [note for run in runs for note in run.notes]
    for run in runs:
        if not run.has_reward:
            reason = "did not finish" if _is_unfinished(run.path) else "logged no reward"
            notes.append(f"{run.path} {reason}, and is left out.")
    return runs, notes


def walk_runs(path: Path, notes: list[str]) -> list[LoggedRun]:
    """Whatever is logged under `path`, copies included."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a run folder, a sweep folder or an event file.")
    if path.is_dir():
        found = list(_walk(path, notes, set()))
    else:
        found = [join_launches(path, None, [(read_csv if _is_csv(path) else read_events)(path)])]
    return _named_by_folder([_identified(run) for run in found])


def _is_unfinished(path: Path) -> bool:
    return path.name.endswith(PARTIAL_SUFFIX) and not path.name.startswith(".") and path.is_dir()


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.name.startswith(".")


def _walk(folder: Path, notes: list[str], seen: set[Path]) -> Iterator[LoggedRun]:
    if folder.resolve() in seen:  # A symbolic link that leads back to a parent.
        return
    seen.add(folder.resolve())
    entries = sorted(folder.iterdir(), key=_natural_order)
    logs = [read_events(path) for path in entries if is_event_file(path) and path.is_file()]
    from_events = [join_launches(folder, None, logs)] if logs else []
    for path in entries:
        if _is_unfinished(path):
            from_events.append(LoggedRun(path, None))
        elif path.is_dir() and not path.name.startswith("."):
            from_events += _walk(path, notes, seen)
    yield from from_events
    # A CSV repeats its event files, with no clock and only the last launch.
    covered = {run.path for run in from_events if run.has_reward}
    for path in filter(_is_csv, entries):
        if folder not in covered and path.with_suffix("") not in covered:
            try:
                yield join_launches(path, None, [read_csv(path)])
            except InputError as error:
                notes.append(f"Left out: {error}")


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


def _configuration(folder: Path) -> dict[str, Any]:
    try:
        document = read_document(folder / _CONFIGURATION)
    except InputError:  # A run can be compared without its settings.
        return {}
    return document if isinstance(document, dict) else {}


def _saved_behaviors(configuration: dict[str, Any]) -> dict[str, Any]:
    behaviors = configuration.get("behaviors")
    sections = behaviors.items() if isinstance(behaviors, dict) else ()
    return {str(name): section for name, section in sections if isinstance(section, dict)}


def _identified(run: LoggedRun) -> LoggedRun:
    """With the behavior's name where the run tells it, and the saved settings where its log has none."""
    folder = Path(os.path.abspath(run.path if run.path.is_dir() else run.path.parent))  # noqa: PTH100
    if _is_unfinished(run.path) and not run.logs:
        return run
    configuration = _configuration(folder)
    saved = _saved_behaviors(configuration)
    behavior, may_be_renamed = None, False
    if "model_path" in run.settings:
        behavior = re.split(r"[/\\]", str(run.settings["model_path"]))[-1]
    elif len(saved) == 1:
        behavior = next(iter(saved))
    elif (folder.parent / _CONFIGURATION).exists() or (folder.parent / "run_logs").exists():
        behavior, configuration = unquote(folder.name), _configuration(folder.parent)
        saved = _saved_behaviors(configuration)
        may_be_renamed = bool(saved) and behavior not in saved
    parameters = {"environment_parameters": configuration.get("environment_parameters")}
    return dataclasses.replace(
        run,
        behavior=behavior,
        settings=run.settings or flatten_settings(saved.get(behavior or "", {})),
        environment=parameters if configuration else {},
        may_be_renamed=may_be_renamed,
    )


def _named_by_folder(runs: list[LoggedRun]) -> list[LoggedRun]:
    """Guess the behaviors that no log names, from sibling folders.

    Names that differ only in a number (`seed1`, `seed2`) are seeds; others (`Striker`, `Goalie`), behaviors.
    """
    unnamed = [run for run in runs if run.behavior is None and run.has_reward]
    names = {run.path: unquote(run.path.name if run.path.is_dir() else run.path.stem) for run in unnamed}
    kinds = {(path.parent, re.sub(r"\d+", "", name)) for path, name in names.items()}
    if len(kinds) == len({parent for parent, _ in kinds}):
        return runs

    def named(run: LoggedRun) -> LoggedRun:
        name = names[run.path]
        extends_another = any(other in name for other in names.values() if other != name)
        return dataclasses.replace(run, behavior=name, may_be_renamed=extends_another)

    return [named(run) if run in unnamed else run for run in runs]
