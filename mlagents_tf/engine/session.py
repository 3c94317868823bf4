"""One graph, its session and its variables."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from mlagents_tf.core.environ import temporary_default
from mlagents_tf.engine.initializers import Initializer, WeightKind
from mlagents_tf.engine.parameters import Parameters

Arrays = dict[str, np.ndarray]
Call = Callable[..., list[np.ndarray]]


class Threads(NamedTuple):
    per_op: int = 1
    ops_at_once: int = 1
    """In an update that runs op by op."""
    least_rows: int = 0
    """A query of fewer rows stays on the calling thread."""


_ONE_THREAD = Threads()


class GraphSession:
    """Build inside `graph.as_default()`, then call `initialize`. The host's eager mode is left alone."""

    def __init__(
        self,
        seed: int = 0,
        initializers: Mapping[WeightKind, Initializer] | None = None,
        threads: Threads = _ONE_THREAD,
        use_gpu: bool = False,
        use_onednn: bool = False,
    ) -> None:
        self.graph, self.threads, self.uses_gpu = tf.Graph(), threads, use_gpu
        self.parameters = Parameters(seed, initializers or {}, use_onednn)
        # Without this, the first session of a process fixes the thread count of all the others.
        with temporary_default("TF_OVERRIDE_GLOBAL_THREADPOOL", "1"):
            self.tf_session = tf.compat.v1.Session(graph=self.graph, config=_session_config(threads, use_gpu))
        self._readers: dict[tuple[str, ...], Call] = {}
        self._writers: dict[tuple[str, ...], Call] = {}

    def bind(
        self,
        feeds: Iterable[tf.Tensor],
        fetches: Iterable[tf.Tensor],
        targets: Iterable[tf.Operation] = (),
        is_update: bool = False,
    ) -> Call:
        """A function from arrays of exactly the feeds' types to the fetches, without `run`'s lookups."""
        options = config_pb2.CallableOptions(
            feed=[tensor.name for tensor in feeds],
            fetch=[tensor.name for tensor in fetches],
            target=[operation.name for operation in targets],
        )
        if not is_update:
            options.run_options.inter_op_thread_pool = -1
        # The public `make_callable` goes back through `run` as soon as anything is fed.
        return self.tf_session._make_callable_from_options(options)

    def initialize(self, stream_names: Mapping[str, str]) -> None:
        """Give the parameters made since the last call their first values, each from its named stream."""
        self.write(self.parameters.draw_initial_values(stream_names))

    def read(self, paths: Iterable[str] | None = None) -> Arrays:
        """Copies of these parameters, or of all."""
        places = self.parameters.places
        wanted = places if paths is None else {path: places[path] for path in paths}
        held = self._fetch(tuple(dict.fromkeys(place.variable for place in wanted.values())))
        return {
            path: np.ravel(held[place.variable])[place.stretch].reshape(place.shape).copy()
            for path, place in wanted.items()
        }

    def write(self, values: Mapping[str, np.ndarray | float]) -> None:
        parts: dict[str, list[tuple[slice, np.ndarray]]] = {}
        for path, value in values.items():
            place = self.parameters.places[path]
            parts.setdefault(place.variable, []).append((place.stretch, np.reshape(value, place.shape)))
        arrays = {}
        for name, stretches in parts.items():
            variable = self.parameters.variables[name]
            array = arrays[name] = np.empty(variable.shape, variable.dtype.as_numpy_dtype)
            if sum(value.size for _, value in stretches) < array.size:
                array[...] = self._fetch((name,))[name]
            for stretch, value in stretches:
                array.reshape(-1)[stretch] = value.ravel()
        if arrays:
            self.restore(arrays)

    def snapshot(self) -> Arrays:
        """Every variable, for one call of `restore`. It is quicker than `read`."""
        return self._fetch(tuple(self.parameters.variables))

    def restore(self, arrays: Arrays) -> None:
        """Assign whole variables, which may keep these very arrays."""
        if (key := tuple(arrays)) not in self._writers:
            assignments = [self.parameters.variables[name].initializer for name in key]
            self._writers[key] = self.bind([op.inputs[1] for op in assignments], [], assignments)
        self._writers[key](*map(np.asarray, arrays.values()))

    def _fetch(self, key: tuple[str, ...]) -> Arrays:
        if not key:
            return {}
        if key not in self._readers:
            with self.graph.as_default():
                self._readers[key] = self.bind([], [self.parameters.variables[name].value() for name in key])
        return dict(zip(key, self._readers[key]()))

    def close(self) -> None:
        self.tf_session.close()


def _session_config(threads: Threads, use_gpu: bool) -> config_pb2.ConfigProto:
    config = config_pb2.ConfigProto(
        intra_op_parallelism_threads=threads.per_op,
        # With -1, ops run on the calling thread: a hand-off costs more than most do.
        inter_op_parallelism_threads=threads.ops_at_once if threads.ops_at_once > 1 else -1,
        use_per_session_threads=threads.ops_at_once > 1,
        allow_soft_placement=True,
        device_count={} if use_gpu else {"GPU": 0},
    )
    config.gpu_options.allow_growth = True
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # Seconds at start-up, for no gain.
    return config
