import os
import subprocess
import sys

import pytest

from mlagents_tf.cli.process import tune_process
from mlagents_tf.core import environ
from mlagents_tf.tools.sweep.trainers import child_environment

LIBRARY_USE = """
import os, sys
import mlagents_tf, tensorflow

before = dict(os.environ), list(sys.meta_path)
overrides = ["max_steps=40", "buffer_size=16", "batch_size=8", "time_horizon=2"]
config = mlagents_tf.load_config(overrides=overrides)
result = mlagents_tf.train(config, "task:reach", run_dir="run", seed=1, engine="feed")
assert result.models
assert (dict(os.environ), sys.meta_path) == before
assert None not in sys.modules.values()
"""
COMMAND_LINE = """
import sys
from mlagents_tf.cli.process import tune_process

tune_process()
import tensorflow
assert "matplotlib" not in sys.modules and "scipy.sparse" not in sys.modules
assert "tensorflow.lite.python.lite" not in sys.modules
import scipy.sparse
assert tensorflow.lite.OpsSet.TFLITE_BUILTINS and tensorflow.lite.Optimize.DEFAULT
assert tensorflow.compat.v1.test.is_built_with_cuda() == tensorflow.test.is_built_with_cuda()
"""


@pytest.mark.parametrize(
    ("given", "is_tuned"),
    [("", True), ("--xla_dump_to=x", True), ("--xla_backend_extra_options=xla_defaults", False)],
)
def test_the_users_own_compiler_flags_are_kept(monkeypatch, given, is_tuned):
    monkeypatch.setenv("XLA_FLAGS", given)
    monkeypatch.setattr(environ, "_FLAGS_AS_GIVEN", {})

    tune_process()
    tune_process()

    assert os.environ["XLA_FLAGS"].startswith(given)
    assert os.environ["XLA_FLAGS"].count("disable_new_fusion_emitters") == is_tuned
    assert child_environment()["XLA_FLAGS"] == given  # TensorFlow 1 would abort at ours.


def run_in_a_plain_environment(program, folder):
    plain = {
        name: value for name, value in os.environ.items() if not name.startswith(("TF", "XLA", "ORT", "GRPC"))
    }
    return subprocess.run(
        [sys.executable, "-c", program], env=plain, cwd=folder, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_library_leaves_its_hosts_environment_and_imports_alone(tmp_path):
    result = run_in_a_plain_environment(LIBRARY_USE, tmp_path)
    assert result.returncode == 0, result.stderr


def test_the_command_line_spares_tensorflow_its_unused_imports_and_no_one_else(tmp_path):
    result = run_in_a_plain_environment(COMMAND_LINE, tmp_path)
    assert result.returncode == 0, result.stderr
