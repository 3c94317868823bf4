import logging
import shutil

import pytest

from tests.run.runs import train


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, caplog):
    """A resume also looks in `models/` of the working folder."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "mlagents_tf")


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """Read only. Its checkpoints are of the steps 48, 80 and 112."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    train(folder, "checkpoint_interval=40")
    return folder


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "results" / "run")
