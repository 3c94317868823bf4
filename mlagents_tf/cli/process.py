"""Tuning of the command line's own process. The library leaves its host's process alone."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from mlagents_tf.cli.compile_cache import use_compile_cache
from mlagents_tf.core.environ import add_flag
from mlagents_tf.engine.heap import keep_freed_memory

_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "GRPC_VERBOSITY": "NONE",
    # On recent Intel processors it is on, and makes acting with a camera nearly twice as slow.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # A pool for tensors. From the system, a large update gets new pages each time: a third of its cost.
    "TF_CPU_ALLOCATOR_USE_BFC": "true",
}
_XLA_DEFAULTS = {
    # The newer code generator needs 0.7 MB for each of an update's hundreds of kernels, for no gain.
    "--xla_backend_extra_options": "xla_cpu_disable_new_fusion_emitters=1",
    # Ordered for memory instead, a large update is as quick and needs a quarter less.
    "--xla_cpu_enable_concurrency_optimized_scheduler": "false",
    "--xla_cpu_prefer_vector_width": "512",  # Where the processor has such registers. XLA stops at 256.
}
_UNUSED_IMPORTS = ("keras.src.optimizers", "scipy.sparse")
_ALLOCATIONS_PER_COLLECTION = 50_000
"""At the default of 700, collections take a good part of the time to import TensorFlow and build graphs."""


class _LeanLoader(SourceFileLoader):
    """TensorFlow loads Keras, Matplotlib and SciPy if it can: seconds, and 110 MB. Others still can."""

    def exec_module(self, module: ModuleType) -> None:
        hidden = [name for name in _UNUSED_IMPORTS if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            super().exec_module(module)
        finally:
            for name in hidden:
                del sys.modules[name]


class _TensorFlowFinder:
    """Waits for the import, which a command puts off until it has checked its arguments."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LeanLoader(name, spec.loader.path)
        return spec


def tune_process() -> None:
    """Call before TensorFlow is imported. Whatever the user has set in the environment stays."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    for flag, value in _XLA_DEFAULTS.items():
        add_flag("XLA_FLAGS", flag, value)
    use_compile_cache()
    if _TensorFlowFinder not in sys.meta_path:
        sys.meta_path.insert(0, _TensorFlowFinder)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    keep_freed_memory()
