"""Count each seed once, though it may lie in several places: a copy, a CSV, a continuation."""

import dataclasses
import difflib
import math
import re
from collections.abc import Iterable

from mlagents_tf.tools.compare.curves import LoggedRun, join_launches, resumed_step
from mlagents_tf.tools.compare.logs import REWARD, Log


def without_copies(runs: Iterable[LoggedRun], notes: list[str]) -> list[LoggedRun]:
    """Of runs that share a launch, the fullest. The order is kept."""
    runs = list(runs)
    kept: list[LoggedRun] = []
    for run in sorted(runs, key=_originals_first):
        original = next((each for each in kept if _shares_a_launch(run, each)), None)
        if original is None:
            kept.append(run)
            continue
        if _are_numbered_seeds(run, original):
            kept.append(run)
            note = f"{run.path} logs the same as {original.path}. If one is a copy, leave it out."
        elif run.path.resolve() == original.path.resolve():
            note = f"{run.path} is given twice, and counts once."
        else:
            note = f"{run.path} repeats the log of {original.path}, and counts once."
        if note not in notes:
            notes.append(note)
    return sorted(kept, key=runs.index)


def _originals_first(run: LoggedRun) -> tuple[bool, int, bool, int]:
    points = sum(len(log.scalars.get(REWARD, ())) for log in run.logs)
    is_csv = all(math.isnan(log.started) for log in run.logs)
    return run.may_be_renamed, -points, is_csv, len(str(run.path))


def _are_numbered_seeds(one: LoggedRun, other: LoggedRun) -> bool:
    """As `seed-1` and `seed-2`, which on an easy task can log the same."""
    paths = {str(run.path.resolve()) for run in (one, other)}
    patterns = {re.sub(r"\d+", "0", path) for path in paths}
    return len(paths) > len(patterns) and len(one.logs) == len(other.logs)


def _may_be_one_behavior(one: LoggedRun, other: LoggedRun) -> bool:
    return len({run.behavior for run in (one, other) if run.behavior and not run.may_be_renamed}) < 2


def _shares_a_launch(one: LoggedRun, other: LoggedRun) -> bool:
    return _may_be_one_behavior(one, other) and any(_same_launch(a, b) for a in one.logs for b in other.logs)


def _same_launch(one: Log, other: Log) -> bool:
    counts = [len(log.scalars.get(REWARD, ())) for log in (one, other)]
    if not all(counts) or abs(one.started - other.started) > 0:  # A CSV's time is NaN, and matches any.
        return False
    # A backup made during training holds only the beginning of the same event file.
    if counts[0] != counts[1] and not (one.started == other.started and one.path.name == other.path.name):
        return False
    if any(a.step != b.step for a, b in zip(one.scalars[REWARD], other.scalars[REWARD])):
        return False
    values = {(tag, point.step): point.value for tag, points in other.scalars.items() for point in points}
    return all(  # Event files round to float32.
        math.isclose(point.value, values.get((tag, point.step), point.value), rel_tol=1e-6)
        for tag, points in one.scalars.items()
        for point in points
    )


def join_continuations(runs: list[LoggedRun], notes: list[str]) -> list[LoggedRun]:
    """Append each run that was resumed (`--load`, `--resume`) from another to that one."""
    joined = dict(enumerate(runs))
    for index in sorted(joined, key=lambda index: _resumed_at(runs[index])):
        later = runs[index]
        parents = [key for key, run in joined.items() if key != index and _continues(later, run)]
        if not parents:
            continue
        key = max(parents, key=lambda key: _likeness(later, joined[key]))
        earlier = joined[key]
        whole = join_launches(earlier.path, earlier.behavior or later.behavior, [*earlier.logs, *later.logs])
        settings = whole.settings or earlier.settings
        joined[key] = dataclasses.replace(whole, settings=settings, environment=earlier.environment)
        notes.append(f"{later.path} continues {earlier.path}, and the two count as one seed.")
        notes += [note for note in whole.notes if note not in notes]
        del joined[index]
    return list(joined.values())


def _resumed_at(run: LoggedRun) -> tuple[float, float]:
    first = run.logs[0]
    return resumed_step(first) if first.counts_scene_steps else run.log_start, first.started


def _same_run_id(one: LoggedRun, other: LoggedRun) -> bool:
    """Whether both were logged to one folder, or saved their models to one."""
    folders = {run.logs[0].path.resolve().parent for run in (one, other)}
    model = one.settings.get("model_path")
    return len(folders) == 1 or (model is not None and model == other.settings.get("model_path"))


def _continues(later: LoggedRun, earlier: LoggedRun) -> bool:
    if later.counts_scene_steps != earlier.counts_scene_steps or not _may_be_one_behavior(later, earlier):
        return False
    step, started = _resumed_at(later)
    if started <= earlier.logs[-1].started:
        return False
    first, last = earlier.reward.steps[[0, -1]]
    if not later.counts_scene_steps and (step == 0 or later.reward.steps[0] <= first):
        return False
    if _same_run_id(later, earlier) and not math.isnan(started):
        whole = join_launches(earlier.path, None, [*earlier.logs, *later.logs])
        return step > 0 or whole.last_step > max(last, later.last_step)  # 0.13 at a constant learning rate.
    # Under another name, only the steps tell: it picks up about where the other ends.
    interval = last / len(earlier.reward.steps)
    return 0.75 * last <= step <= last + 2 * interval and (later.counts_scene_steps or later.last_step > last)


def _likeness(later: LoggedRun, earlier: LoggedRun) -> tuple[bool, float]:
    """Seeds tend to end at one step, so their names decide which of them was continued."""
    same_folder = later.logs[0].path.parent == earlier.logs[0].path.parent
    one, other = (f"{run.path} {run.settings.get('model_path')}" for run in (later, earlier))
    return same_folder, difflib.SequenceMatcher(None, one, other, autojunk=False).ratio()
