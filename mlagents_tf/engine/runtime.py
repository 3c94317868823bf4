"""One graph, its session and its variables."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from mlagents_tf.engine.parameters import Variables
from mlagents_tf.engine.startup import tune_compiler

Arrays = dict[str, np.ndarray]
Call = Callable[..., list[np.ndarray]]


class Runtime:
    """Build inside `graph.as_default()`, then call `initialize`. The host's eager mode is left alone."""

    def __init__(
        self, seed: int = 0, threads: int = 1, use_gpu: bool = False, use_onednn: bool = False
    ) -> None:
        tune_compiler()
        self.graph = tf.Graph()
        self.variables = Variables(seed, use_onednn)
        self.session = tf.compat.v1.Session(graph=self.graph, config=_session_config(threads, use_gpu))
        self._readers: dict[tuple[str, ...], Call] = {}
        self._writers: dict[tuple[str, ...], Call] = {}
        self._savers: dict[tuple[str, ...], Call] = {}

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

    def read(self, names: Iterable[str] | None = None) -> Arrays:
        """Copies of these tensors, or of all, by their names in a checkpoint."""
        places = self.variables.places
        wanted = places if names is None else {name: places[name] for name in names}
        held = self._fetch(tuple(dict.fromkeys(place.variable for place in wanted.values())))
        return {
            name: np.ravel(held[place.variable])[place.stretch].reshape(place.shape).copy()
            for name, place in wanted.items()
        }

    def write(self, values: Mapping[str, np.ndarray | float]) -> None:
        store = self.variables
        parts: dict[str, list[tuple[slice, np.ndarray]]] = {}
        for name, value in values.items():
            place = store.places[name]
            parts.setdefault(place.variable, []).append((place.stretch, np.reshape(value, place.shape)))
        arrays = {}
        for name, stretches in parts.items():
            variable = store.by_name[name]
            array = arrays[name] = np.empty(variable.shape, variable.dtype.as_numpy_dtype)
            if sum(value.size for _, value in stretches) < array.size:
                array[...] = self._fetch((name,))[name]
            for stretch, value in stretches:
                array.reshape(-1)[stretch] = value.ravel()
        self.restore(arrays)

    def snapshot(self) -> Arrays:
        """Every variable, for one call of `restore`. It is quicker than `read`."""
        return self._fetch(tuple(self.variables.by_name))

    def restore(self, arrays: Arrays) -> None:
        """Assign whole variables, which may keep these very arrays."""
        if (key := tuple(arrays)) not in self._writers:
            assignments = [self.variables.by_name[name].initializer for name in key]
            self._writers[key] = self.bind([op.inputs[1] for op in assignments], [], assignments)
        self._writers[key](*map(np.asarray, arrays.values()))

    def save(self, prefix: Path) -> None:
        """Write every tensor to `prefix`.index and `prefix`.data-00000-of-00001, as `tf.train.Saver` does."""
        tensors = self.read()
        if (key := tuple(tensors)) not in self._savers:
            with self.graph.as_default(), tf.device("/cpu:0"):
                path = tf.compat.v1.placeholder(tf.string, ())
                feeds = [tf.compat.v1.placeholder(value.dtype, value.shape) for value in tensors.values()]
                operation = tf.raw_ops.SaveV2(
                    prefix=path, tensor_names=key, shape_and_slices=[""] * len(key), tensors=feeds
                )
            self._savers[key] = self.bind([path, *feeds], [], [operation])
        self._savers[key](np.array(os.fsencode(prefix), object), *tensors.values())

    def _fetch(self, key: tuple[str, ...]) -> Arrays:
        if not key:
            return {}
        if key not in self._readers:
            with self.graph.as_default():
                self._readers[key] = self.bind([], [self.variables.by_name[name].value() for name in key])
        return dict(zip(key, self._readers[key]()))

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
