import gc
import importlib
import os

from mlagents_tf.cli.process import tune_process

tune_process()


def pytest_configure(config):
    # Compiling takes longer than most tests. XLA's cache is keyed by the computation, so it cannot go stale.
    if hasattr(config, "cache"):
        folder = config.cache.mkdir("xla")
        if " " not in str(folder):
            os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={folder.as_posix()}")
    if not config.getoption("numprocesses", None) or hasattr(config, "workerinput"):
        importlib.import_module("tensorflow")
        gc.freeze()
