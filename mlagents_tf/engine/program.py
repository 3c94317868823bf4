"""One function of tensors, run by either engine."""

import gc
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

import numpy as np
import tensorflow as tf

from mlagents_tf.core.types import pixels
from mlagents_tf.data.columns import Columns, concatenate, row_count, take
from mlagents_tf.engine.heap import trim_heap
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.session import Call, GraphSession
from mlagents_tf.engine.threads import on_one_thread

Engine = Literal["feed", "compiled"]
FeedDict = dict[tf.Tensor, np.ndarray]

_CHUNK_VALUES = 1 << 20

logger = logging.getLogger(__name__)


def rows_per_chunk(columns: Mapping[str, np.ndarray]) -> int:
    """How many rows to evaluate at once. Cameras, as floats and feature maps, would fill the memory."""
    return max(_CHUNK_VALUES // sum(column[0].size for column in columns.values()), 1)


class Program:
    """Runs `function` on `placeholders`, op by op or compiled by XLA. It is traced on first use.

    Both engines go through `tf.function`, which keeps variable reads and writes in program order. The
    compiled engine compiles again for each new set of input shapes.
    """

    def __init__(
        self, session: GraphSession, function: Callable[[Batch], Batch], placeholders: Batch, engine: Engine
    ) -> None:
        self._session, self._function = session, function
        self.placeholders = dict(placeholders)
        self.engine = engine
        self._call: Call | None = None
        self._call_ahead: Call | None = None
        self._compiling: threading.Thread | None = None
        self._output_names: list[str] = []

    @property
    def has_run(self) -> bool:
        return self._call is not None

    def feed_dict(self, columns: Mapping[str, np.ndarray]) -> FeedDict:
        return {tensor: pixels(columns[name]) for name, tensor in self.placeholders.items()}

    def run(self, feed: FeedDict) -> Columns:
        return self._run(self._arrays(feed))

    def __call__(self, columns: Mapping[str, np.ndarray]) -> Columns:
        return self._run([pixels(columns[name]) for name in self.placeholders])

    def in_chunks(self, columns: Mapping[str, np.ndarray]) -> Columns:
        """For a function of each row alone: the same as a call, with memory bounded however many rows."""
        inputs = {name: columns[name] for name in self.placeholders}
        size = rows_per_chunk(inputs)
        starts = range(0, row_count(inputs), size)
        return concatenate([self(take(inputs, slice(start, start + size))) for start in starts])

    def compile_ahead(self, harmless: FeedDict) -> None:
        """Start compiling on another thread, by a run on `harmless`, which must change no variable."""
        if self.engine == "feed" or self._call or self._compiling:
            return
        call = self._call_ahead = self._build()

        def run() -> None:
            gc.collect()  # Graphs are full of cycles, and compiling is the peak of a small run's memory.
            trim_heap()
            with suppress(tf.errors.OpError):  # The first real run meets it again, and falls back.
                call(*self._arrays(harmless))
            trim_heap()

        self._compiling = threading.Thread(target=run, name="compile")
        self._compiling.start()

    def wait_for_compiler(self) -> None:
        if self._compiling:
            self._compiling.join()

    def _arrays(self, feed: FeedDict) -> list[np.ndarray]:
        return [feed[tensor] for tensor in self.placeholders.values()]

    def _run(self, arrays: list[np.ndarray]) -> Columns:
        results = self._call(*arrays) if self._call else self._first_run(arrays)
        return dict(zip(self._output_names, results))

    def _first_run(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        self.wait_for_compiler()
        try:
            call = self._call_ahead or self._build()
            results = call(*arrays)
        except tf.errors.OpError as error:
            if self.engine == "feed":
                raise
            reason = error.message.strip().partition("\n")[0]
            logger.warning("XLA failed, so training goes on with the slower feed engine: %s", reason)
            self.engine, self._call_ahead = "feed", None
            return self._first_run(arrays)
        self._call = call
        return results

    def _build(self) -> Call:
        with self._session.graph.as_default():
            outputs = self._trace()
        self._output_names = list(outputs)
        return self._bind(outputs)

    def _bind(self, outputs: Batch) -> Call:
        return self._session.bind(self.placeholders.values(), outputs.values(), is_update=True)

    def _trace(self) -> Batch:
        traced = tf.function(self._function, autograph=False, jit_compile=self.engine == "compiled")
        return traced(self.placeholders)


class Query(Program):
    """For a function that writes no variable, and whose number of rows changes from call to call.

    It runs op by op, and needs no order, which spares it a fifth of a small call's time.
    """

    def __init__(
        self, session: GraphSession, function: Callable[[Batch], Batch], placeholders: Batch
    ) -> None:
        super().__init__(session, function, placeholders, "feed")

    def _bind(self, outputs: Batch) -> Call:
        call = self._session.bind(self.placeholders.values(), outputs.values())
        if not (least_rows := self._session.threads.least_rows):
            return call
        return lambda *arrays: on_one_thread(call, *arrays) if len(arrays[0]) < least_rows else call(*arrays)

    def _trace(self) -> Batch:
        outputs = self._function(self.placeholders)
        # A session refuses to fetch a tensor that is fed.
        return {
            name: tf.identity(output) if output.op.type == "Placeholder" else output
            for name, output in outputs.items()
        }
