import os
import subprocess
import sys

import numpy as np
import pytest

from mlagents_tf.cli import compile_cache
from mlagents_tf.core import environ
from tests.run.runs import tensors


def flags_for(monkeypatch, **variables):
    monkeypatch.setattr(os, "environ", {"MLAGENTS_TF_CACHE": "cache", **variables})
    monkeypatch.setattr(environ, "_FLAGS_AS_GIVEN", {})
    compile_cache.use_compile_cache()
    return os.environ.get("TF_XLA_FLAGS")


def test_whatever_changes_the_machine_code_changes_the_folder(monkeypatch):
    seen = {flags_for(monkeypatch), flags_for(monkeypatch), flags_for(monkeypatch, XLA_FLAGS="--other")}
    for name in ("version", "processor_name", "core_count"):
        monkeypatch.setattr(compile_cache, name, lambda *_: "other")
        seen.add(flags_for(monkeypatch))

    assert len(seen) == 5
    assert flags_for(monkeypatch, MLAGENTS_TF_CACHE="") is None


@pytest.mark.slow
def test_a_run_from_the_cache_is_the_same_run(tmp_path):
    cache = tmp_path / "a 'cache"
    variables = {name: value for name, value in os.environ.items() if name != "TF_XLA_FLAGS"}

    def train(name):
        settings = ("max_steps=40", "buffer_size=16", "batch_size=8", "time_horizon=2")
        command = [sys.executable, "-m", "mlagents_tf", "train", "--env", "task:reach", "--seed", "1"]
        command += ["--run-id", name, *(f"--set={each}" for each in settings)]
        subprocess.run(command, cwd=tmp_path, env=variables | {"MLAGENTS_TF_CACHE": str(cache)}, check=True)
        files = {file: file.stat().st_mtime_ns for file in cache.glob("*/*.pb")}
        return tensors(tmp_path / "results" / name / "Reach"), files

    (first, written), (second, kept) = train("first"), train("second")

    assert written and kept == written
    np.testing.assert_equal(first, second)
