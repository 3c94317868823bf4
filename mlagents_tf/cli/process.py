"""Tuning of the command line's own process. The library leaves its host's process alone."""

import gc
import os

from mlagents_tf.cli.compile_cache import use_compile_cache
from mlagents_tf.cli.lean_import import import_tensorflow_leanly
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
    "--xla_cpu_prefer_vector_width": "512",  # Where the processor has such registers. XLA stops at 256.
}
_ALLOCATIONS_PER_COLLECTION = 50_000
"""At the default of 700, collections take a good part of the time to import TensorFlow and build graphs."""


def tune_process() -> None:
    """Call before TensorFlow is imported. Whatever the user has set in the environment stays."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    for flag, value in _XLA_DEFAULTS.items():
        add_flag("XLA_FLAGS", flag, value)
    use_compile_cache()
    import_tensorflow_leanly()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    keep_freed_memory()
