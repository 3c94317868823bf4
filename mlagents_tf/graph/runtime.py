"""One graph, its session and its variables."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from mlagents_tf.graph.variables import Variables

Call = Callable[..., list[np.ndarray]]


class Runtime:
    """Build inside `graph.as_default()`, then call `initialize`. The host's eager mode is left alone."""

    def __init__(self, seed: int = 0, threads: int = 1, use_gpu: bool = False) -> None:
        self.graph = tf.Graph()
        self.variables = Variables(seed)
        self.session = tf.compat.v1.Session(graph=self.graph, config=_session_config(threads, use_gpu))
        self._readers: dict[tuple[str, ...], Call] = {}
        self._writers: dict[tuple[str, ...], Call] = {}
        self._saver: tf.compat.v1.train.Saver | None = None

    def bind(
        self, feeds: Iterable[tf.Tensor], fetches: Iterable[tf.Tensor], targets: Iterable[tf.Operation] = ()
    ) -> Call:
        """A function from arrays of exactly the feeds' types to the fetches, without `run`'s lookups."""
        options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in feeds],
            fetch=[tensor.name for tensor in fetches],
            target=[operation.name for operation in targets],
        )
        # The public `make_callable` goes back through `run` as soon as anything is fed.
        return self.session._make_callable_from_options(options)

    def initialize(self) -> None:
        self.write(self.variables.uninitialized)
        self.variables.uninitialized.clear()

    def read(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        if not (key := tuple(names)):
            return {}
        if key not in self._readers:
            with self.graph.as_default():
                self._readers[key] = self.bind([], [self.variables.by_name[name].value() for name in key])
        return {name: np.array(value) for name, value in zip(key, self._readers[key]())}

    def write(self, values: Mapping[str, np.ndarray | float]) -> None:
        key = tuple(values)
        variables = [self.variables.by_name[name] for name in key]
        if key not in self._writers:
            assignments = [variable.initializer for variable in variables]
            self._writers[key] = self.bind([op.inputs[1] for op in assignments], [], assignments)
        # Copies, because a variable may keep the very buffer that it was fed.
        self._writers[key](
            *(np.array(value).astype(v.dtype.as_numpy_dtype) for value, v in zip(values.values(), variables))
        )

    def save(self, prefix: Path) -> None:
        """Write every variable to `prefix`.index and `prefix`.data-00000-of-00001."""
        with self.graph.as_default():
            self._saver = self._saver or tf.compat.v1.train.Saver(self.variables.by_name, max_to_keep=None)
            self._saver.save(self.session, str(prefix), write_meta_graph=False, write_state=False)

    def close(self) -> None:
        self.session.close()


def _session_config(threads: int, use_gpu: bool) -> config_pb2.ConfigProto:
    # Without this, the first session of a process fixes the thread count of all the others.
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
    config = config_pb2.ConfigProto(
        intra_op_parallelism_threads=threads,
        inter_op_parallelism_threads=-1,  # Run ops on the calling thread: a hand-off costs more than most do.
        allow_soft_placement=True,
        device_count={} if use_gpu else {"GPU": 0},
    )
    config.gpu_options.allow_growth = True
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # Seconds at start-up, for no gain.
    return config
