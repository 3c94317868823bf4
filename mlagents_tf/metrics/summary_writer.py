"""Summaries as TensorBoard reads them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto
from tensorboard.compat.proto.summary_pb2 import Summary as SummaryProto
from tensorboard.compat.proto.types_pb2 import DT_STRING

from mlagents_tf.metrics.event_file import EventFile
from mlagents_tf.metrics.summaries import Summary

_HISTOGRAM_BUCKETS = 30


class SummaryWriter:
    """Writes one new event file in `directory`.

    Args:
        step: where the run starts. What older files there hold past this step is superseded.
        hyperparameters: written as the text summary `Hyperparameters`.
    """

    def __init__(
        self, directory: Path, *, step: int = 0, hyperparameters: Mapping[str, Any] | None = None
    ) -> None:
        self._file = EventFile(directory)
        self._file.append(Event(file_version="brain.Event:2"))
        # On this event TensorBoard forgets what it has read from its step on, but only from the second one
        # that it sees, so a fresh run writes one too.
        start = SessionLog(status=SessionLog.START)
        self._file.append(Event(step=step + 1 if step else 0, session_log=start))
        if hyperparameters is not None:
            self._append(step, [_text("Hyperparameters", hyperparameters)])

    def write(self, summary: Summary) -> None:
        values = [SummaryProto.Value(tag=tag, simple_value=value) for tag, value in summary.scalars.items()]
        values += [_histogram(f"{tag}_hist", samples) for tag, samples in summary.histograms.items()]
        if values:
            self._append(summary.step, values)

    def close(self) -> None:
        self._file.close()

    def _append(self, step: int, values: list[SummaryProto.Value]) -> None:
        self._file.append(Event(step=step, summary=SummaryProto(value=values)))


def _text(tag: str, settings: Mapping[str, Any]) -> SummaryProto.Value:
    lines = yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True).splitlines()
    value = SummaryProto.Value(tag=tag)
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.dtype = DT_STRING
    # Indented, so that Markdown shows it as it is.
    value.tensor.string_val.append("\n".join(f"    {line}" for line in lines).encode("utf-8"))
    return value


def _histogram(tag: str, samples: list[float]) -> SummaryProto.Value:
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
    return SummaryProto.Value(tag=tag, histo=histogram)
