"""Where `--initialize-from` and `init_path` look."""

import shutil
from pathlib import Path

import pytest

import mlagents_tf
from mlagents_tf.core.errors import InputError
from tests.run.runs import RECALL, config


def start(*overrides):
    return mlagents_tf.train(config("results_dir=out", "max_steps=1", *overrides), RECALL, engine="feed")


@pytest.mark.parametrize(
    ("old", "given", "new"),
    [
        ("old", "old", "a/new"),
        ("a/old", "a/old", "b/c/new"),
        ("a/old", "a\\old", "new"),
        ("a/old", "old", "a/new"),
    ],
)
def test_a_run_id_is_relative_to_the_results_or_else_to_the_new_run(finished_run, caplog, old, given, new):
    shutil.copytree(finished_run, Path("out", old))

    start(f"run_id={new}", f"initialize_from={given}")

    assert f"in {Path('out', old)}," in caplog.text


def test_a_bare_init_path_is_a_file_of_the_behavior_in_the_initial_run(finished_run, caplog):
    shutil.copytree(finished_run, "out/old")

    with pytest.raises(InputError, match=r"model-81\.ckpt, is neither in out.old.Recall nor"):
        start("initialize_from=old", "init_path=model-81.ckpt")
    start("initialize_from=old", "init_path=model-80.ckpt")

    assert f"in {Path('out/old/Recall/model-80.ckpt')}," in caplog.text


def test_a_bare_init_path_may_still_be_in_the_working_folder(finished_run, caplog):
    shutil.copytree(finished_run, "out/old")
    shutil.copytree(finished_run, "mine")

    start("initialize_from=old", "init_path=mine")

    assert "in mine," in caplog.text
