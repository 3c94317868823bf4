"""Several mini-batch updates in one call, since starting a compiled call costs more than a small update."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.data.columns import Columns
from mlagents_tf.engine.inputs import Batch, placeholder
from mlagents_tf.engine.program import Engine, FeedDict, Program
from mlagents_tf.engine.session import GraphSession


class RepeatedProgram(Program):
    """Runs `function` in turn on each of `count` mini-batches laid end to end. They share every scalar.

    Columns are padded to `capacity` mini-batches, so that one compilation serves any count up to that.
    """

    def __init__(
        self,
        session: GraphSession,
        function: Callable[[Batch], Batch],
        placeholders: Batch,
        engine: Engine,
        capacity: int,
    ) -> None:
        self.capacity, self._once = capacity, function
        self._count = placeholder("count", dtype=tf.int32)
        super().__init__(session, self._repeat, {**placeholders, "count": self._count}, engine)

    def __call__(self, columns: Mapping[str, np.ndarray]) -> Columns:
        return self.run(self.feed_dict(columns))

    def run_each(self, feed: FeedDict) -> list[Columns]:
        """The results of each mini-batch."""
        stacked = self.run(feed)
        return [{name: stacked[name][index] for name in stacked} for index in range(int(feed[self._count]))]

    def _arrays(self, feed: FeedDict) -> list[np.ndarray]:
        count, arrays = int(feed[self._count]), super()._arrays(feed)
        if count > self.capacity:
            raise ValueError(f"{count} mini-batches do not fit a program for {self.capacity}")
        if count == self.capacity:
            return arrays
        return [_padded(each, len(each) // count * self.capacity) if each.ndim else each for each in arrays]

    def _repeat(self, batch: Batch) -> Batch:
        """Each of the function's results, [capacity, ...]."""
        if self.capacity == 1:
            return {name: result[None] for name, result in self._once(batch).items()}
        stacked = {
            name: tf.reshape(column, [self.capacity, -1, *_row_shape(column)])
            for name, column in batch.items()
            if column.shape.rank
        }

        def mini_batch(index: tf.Tensor | int) -> Batch:
            return {**batch, **{name: column[index] for name, column in stacked.items()}}

        once = tf.function(self._once, autograph=False).get_concrete_function(mini_batch(0))

        def body(index: tf.Tensor, results: dict[str, tf.TensorArray]) -> tuple[tf.Tensor, Batch]:
            latest = once(mini_batch(index))
            return index + 1, {name: array.write(index, latest[name]) for name, array in results.items()}

        arrays = {
            name: tf.TensorArray(result.dtype, self.capacity, element_shape=result.shape)
            for name, result in once.structured_outputs.items()
        }
        _, arrays = tf.while_loop(
            lambda index, _: index < batch["count"], body, (0, arrays), parallel_iterations=1
        )
        return {name: array.stack() for name, array in arrays.items()}


def _row_shape(column: tf.Tensor) -> list[tf.Tensor | int]:
    return [
        tf.shape(column)[axis] if size is None else size for axis, size in enumerate(column.shape) if axis
    ]


def _padded(column: np.ndarray, rows: int) -> np.ndarray:
    """The added rows are never read."""
    padded = np.empty((rows, *column.shape[1:]), column.dtype)
    padded[: len(column)] = column
    return padded
