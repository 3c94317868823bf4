import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from mlagents_tf.engine.startup import import_tensorflow


def pytest_configure(config):
    # Compiling takes longer than most tests. XLA's cache is keyed by the computation, so it cannot go stale.
    if hasattr(config, "cache"):
        folder = config.cache.mkdir("xla")
        if " " not in str(folder):
            os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={folder}")
    if not config.getoption("numprocesses", None) or hasattr(config, "workerinput"):
        gc.set_threshold(50_000)  # As the command line does: building graphs is most of the tests' time.
        import_tensorflow()
        gc.freeze()
