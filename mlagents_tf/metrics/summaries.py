"""One behavior's statistics: collected between summaries, then written for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.compat.proto.types_pb2 import DT_STRING

from mlagents_tf.core.types import State
from mlagents_tf.metrics.event_file import EventFile

Aggregation = Literal["mean", "latest", "sum", "histogram"]

REWARD_TAG = "Environment/Cumulative Reward"
_HISTOGRAM_BUCKETS = 30


class Summaries:
    """Writes one new event file in `directory`.

    Args:
        directory: the behavior's folder. With None, nothing is written.
        step: where the run starts. What older files there hold past this step is superseded.
        hyperparameters: written as the text summary `Hyperparameters`.
    """

    def __init__(
        self, directory: Path | None, *, step: int = 0, hyperparameters: Mapping[str, Any] | None = None
    ) -> None:
        self._totals: dict[str, list[float]] = {}
        """By tag: a sum, and the count that divides it."""
        self._samples: dict[str, list[float]] = {}
        """By tag: every value, for histograms alone."""
        self._file = EventFile(directory) if directory else None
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

    def so_far(self, tag: str) -> float | None:
        """The tag's aggregate since the last summary, if it has a sample."""
        total, count = self._totals.get(tag, (0, 0))
        return total / count if count else None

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
        if self._file:
            self._file.close()

    def _record(self, event: Event) -> None:
        if self._file:
            self._file.append(event)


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
