"""One behavior's statistics: collected between summaries, then written for TensorBoard."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.summary.writer.record_writer import RecordWriter

from mlagents_tf.core.types import State

Aggregation = Literal["mean", "latest", "sum", "histogram"]

_HISTOGRAM_BUCKETS = 30


class Summaries:
    """Writes one new event file in `directory`.

    Args:
        directory: the behavior's folder.
        step: where the run starts. What older files there hold past this step is superseded.
        hyperparameters: written as the text summary `Hyperparameters`.
    """

    def __init__(
        self, directory: Path, *, step: int = 0, hyperparameters: Mapping[str, Any] | None = None
    ) -> None:
        self._totals: dict[str, list[float]] = {}
        """By tag: a sum, and the count that divides it."""
        self._samples: dict[str, list[float]] = {}
        """By tag: every value, for histograms alone."""
        self._writer = RecordWriter(_new_event_file(directory).open("xb"))
        self._record(Event(file_version="brain.Event:2"))
        # On this event TensorBoard forgets what it has read from its step on, but only from the second one
        # that it sees, so a fresh run writes one too.
        self._record(Event(step=step + 1 if step else 0, session_log=SessionLog(status=SessionLog.START)))
        if hyperparameters is not None:
            self._record(Event(step=step, summary=Summary(value=[_text("Hyperparameters", hyperparameters)])))

    def add(self, tag: str, value: float | np.ndarray, aggregation: Aggregation = "mean") -> None:
        """Add one sample, or one for each element of an array."""
        if isinstance(value, np.ndarray):
            count = value.size
            if not count:
                return
            total = float(value.flat[-1] if aggregation == "latest" else value.sum(dtype=np.float64))
        else:
            total, count = float(value), 1
        if aggregation == "latest" or tag not in self._totals:
            self._totals[tag] = [0.0, 0]
        totals = self._totals[tag]
        totals[0] += total
        totals[1] = 1 if aggregation in ("latest", "sum") else totals[1] + count
        if aggregation == "histogram":
            self._samples.setdefault(tag, []).extend(np.ravel(value).tolist())

    def write(self, step: int) -> dict[str, float]:
        """Write and return each tag's aggregate since the last summary. A tag with no sample is left out."""
        results = {tag: total / count for tag, (total, count) in self._totals.items()}
        values = [Summary.Value(tag=tag, simple_value=result) for tag, result in results.items()]
        values += [_histogram(f"{tag}_hist", samples) for tag, samples in self._samples.items()]
        if values:
            self._record(Event(step=step, summary=Summary(value=values)))
        self._totals, self._samples = {}, {}
        return results

    def state(self) -> State:
        # Pairs, since a tag is the game's text and must not be taken for a key of the state file.
        return {
            "totals": [[tag, *totals] for tag, totals in self._totals.items()],
            "samples": [[tag, np.array(samples)] for tag, samples in self._samples.items()],
        }

    def load_state(self, state: State) -> None:
        self._totals = {tag: totals for tag, *totals in state["totals"]}
        self._samples = {tag: samples.tolist() for tag, samples in state["samples"]}

    def close(self) -> None:
        self._writer.close()

    def _record(self, event: Event) -> None:
        event.wall_time = time.time()
        self._writer.write(event.SerializeToString())
        self._writer.flush()


def _new_event_file(directory: Path) -> Path:
    """TensorBoard reads files in the order of their names, so this one's is later than any there."""
    directory.mkdir(parents=True, exist_ok=True)
    stamps = [path.name.split(".")[3] for path in directory.glob("events.out.tfevents.*")]
    stamp = max([int(time.time()), *(int(stamp) + 1 for stamp in stamps if stamp.isdecimal())])
    return directory / f"events.out.tfevents.{stamp}.mlagents_tf.{os.getpid()}"


def _text(tag: str, settings: Mapping[str, Any]) -> Summary.Value:
    lines = yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True).splitlines()
    value = Summary.Value(tag=tag)
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.dtype = DT_STRING
    # Indented, so that Markdown shows it as it is.
    value.tensor.string_val.append("\n".join(f"    {line}" for line in lines).encode("utf-8"))
    return value


def _histogram(tag: str, samples: list[float]) -> Summary.Value:
    values = np.array(samples)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    limits = np.unique(np.linspace(low, high, _HISTOGRAM_BUCKETS + 1)[1:])
    histogram = HistogramProto(
        min=low,
        max=high,
        num=values.size,
        sum=values.sum(),
        sum_squares=values @ values,
        bucket_limit=limits.tolist(),
        bucket=np.bincount(np.searchsorted(limits, values), minlength=len(limits)).tolist(),
    )
    return Summary.Value(tag=tag, histo=histogram)
