"""Converts every model under a folder, such as a Unity project's `Assets`."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mlagents_tf.core.errors import InputError, MlAgentsError, describe_error
from mlagents_tf.core.names import file_name
from mlagents_tf.formats.legacy.graph_reader import brains_in
from mlagents_tf.formats.signatures import format_of
from mlagents_tf.formats.sources import is_model_name, latest_checkpoint

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    source: str
    """Relative to the folder."""
    written: Path | None
    reason: str = ""
    """Why nothing was written."""


def export_folder(
    folder: Path, out: Path, suffix: str, export: Callable[[Path, str | None, Path], object]
) -> Iterator[Outcome]:
    """Call `export(source, behavior, target)` for each model. In `out`, the targets mirror its tree."""
    sources = list(_sources(folder, out))
    if not sources:
        raise InputError(f"{folder} holds no checkpoint and no model file, at any depth.")
    taken: set[str] = set()
    for source in sources:
        relative = source.relative_to(folder) if source != folder else Path(folder.resolve().name)
        for behavior in _behaviors(source):
            label = relative.as_posix() + (f" ({behavior})" if behavior else "")
            target = _target(out / relative, source.is_dir(), behavior, suffix, taken)
            logger.info("Converting %s", label)
            try:
                export(source, behavior, target)
            except Exception as error:  # Whatever is wrong with one file, the others are still converted.
                logger.debug("%s failed.", label, exc_info=True)
                reason = " ".join(describe_error(error).removeprefix(f"{source} ").split()) or repr(error)
                yield Outcome(label, None, reason)
            else:
                yield Outcome(label, target)


def as_table(outcomes: Sequence[Outcome]) -> str:
    rows = [("Model", "Result")]
    for each in sorted(outcomes, key=lambda each: not each.written):
        rows.append((each.source, str(each.written) if each.written else f"not converted: {each.reason}"))
    width = max(len(source) for source, _ in rows)
    total = f"Converted {sum(bool(each.written) for each in outcomes)} of {len(outcomes)}."
    return "\n".join([*(f"{source:{width}}  {result}" for source, result in rows), total])


def _sources(folder: Path, out: Path) -> Iterator[Path]:
    """Model files, and folders with a checkpoint. What is in `out` is the result of an earlier call."""
    for place, folders, files in os.walk(folder):
        here = Path(place)
        folders[:] = sorted(
            n for n in folders if not n.startswith(".") and (here / n).resolve() != out.resolve()
        )
        paths = [here / name for name in sorted(files)]
        if checkpoint := _has_checkpoint(here):
            yield here
        # A checkpoint's other files are earlier steps of the same policy, or its graph without weights.
        parts = (".pb", ".pt") if checkpoint else ()
        yield from (
            p for p in paths if is_model_name(p) and p.suffix.lower() not in parts and _may_be_model(p)
        )


def _has_checkpoint(folder: Path) -> bool:
    try:
        return latest_checkpoint(folder) is not None
    except (MlAgentsError, OSError):  # Reading it gives the reason again.
        return True


def _may_be_model(path: Path) -> bool:
    """Unity projects keep any binary data as `.bytes`, so only those that start like a model are listed."""
    try:
        with path.open("rb") as file:
            is_pointer = file.read(7) == b"version"  # Git LFS's.
        return path.suffix.lower() != ".bytes" or is_pointer or format_of(path) is not None
    except (MlAgentsError, OSError):
        return True


def _behaviors(source: Path) -> list[str] | list[None]:
    try:
        return (brains_in(source) if format_of(source) == "graph" else []) or [None]
    except (MlAgentsError, OSError):
        return [None]


def _target(mirrored: Path, is_folder: bool, behavior: str | None, suffix: str, taken: set[str]) -> Path:
    """`A.nn` and `A.bytes` must not share a result, also where names ignore case."""
    stem = (mirrored.name if is_folder else mirrored.stem) + (f"-{file_name(behavior)}" if behavior else "")
    target = mirrored.with_name(stem + suffix)
    while str(target).lower() in taken:
        stem += "-" + ("checkpoint" if is_folder else mirrored.suffix[1:])
        target = mirrored.with_name(stem + suffix)
    taken.add(str(target).lower())
    return target
