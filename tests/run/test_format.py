"""Run folders of each format, as they were written. Never write them again: a new format adds a folder.

Each came from `mlagents-tf train` with its own configuration.yaml and `--engine feed`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.cli.main import main
from tests.run.runs import saved_step, summaries, tensors, tree

FIXTURES = Path(__file__).parent
RUNS = {
    "format-1/sac": (
        "Recall",
        {"step": 72, "trainer": "sac", "memory_size": 4, "continuous": 0, "branches": [5]},
    ),
    "format-1/ppo": ("Duel", {"step": 103, "trainer": "ppo", "memory_size": 0, "branches": [3]}),
    "format-2/sac": ("Recall", {"step": 72, "trainer": "sac", "memory_size": 4, "branches": [5]}),
    "format-2/poca": ("Team", {"step": 93, "trainer": "poca", "family": "torch", "branches": [4]}),
}


@pytest.mark.parametrize("run_id", RUNS)
def test_it_is_inspected_and_exported(capsys, run_id):
    assert main(["inspect", str(FIXTURES / run_id), "--json"]) == 0
    assert RUNS[run_id][1].items() <= json.loads(capsys.readouterr().out).items()

    assert main(["export", str(FIXTURES / run_id), "--out", "model.onnx"]) == 0
    assert f"step {RUNS[run_id][1]['step']}, model version 3" in capsys.readouterr().out


def resume(run_id, caplog):
    """The behavior's folder, before and after."""
    name, facts = RUNS[run_id]
    run = shutil.copytree(FIXTURES / run_id, Path("results", Path(run_id).name))

    assert (
        main(["train", str(run / "configuration.yaml"), "--resume", "--engine=feed", "--set=max_steps=130"])
        == 0
    )

    assert f"at step {facts['step']}." in caplog.text and "WARNING" not in caplog.text
    before, after = FIXTURES / run_id / name, run / name
    assert saved_step(after) > 130 and list(summaries(after)["Policy/Entropy"]) == [40, 80, 120]
    return before, after


@pytest.mark.parametrize("version, column", [(1, "vector_obs"), (2, "obs_0")])
@pytest.mark.slow
def test_recurrent_sac_resumes_with_its_buffer(caplog, version, column):
    before, after = resume(f"format-{version}/sac", caplog)

    old, new = (
        tree(folder, "buffer")["observations"]["parts"][0][name]
        for folder, name in ((before, column), (after, "obs_0"))
    )
    assert len(old) > 72 and (new[:, None] == old[-1]).all(axis=-1).any()
    assert not np.array_equal(*(tensors(folder)["policy/dense/kernel"] for folder in (before, after)))


def test_ppo_resumes_with_its_lesson_and_opponents(caplog):
    before, after = resume("format-1/ppo", caplog)

    assert "is now in lesson" not in caplog.text
    assert summaries(after)["Environment/Lesson Number/lead"][120] == 1
    old, new = (tree(folder)["run"]["self_play"]["leagues"]["Duel"] for folder in (before, after))
    kernels = [
        [snapshot["policy/dense/kernel"].tolist() for snapshot in each["snapshots"]] for each in (old, new)
    ]
    assert kernels[0][old["next_slot"] - 1] in kernels[1]


def test_poca_resumes_and_adds_to_its_record(caplog):
    _, after = resume("format-2/poca", caplog)

    launches = json.loads((after.parent / "run_logs" / "launches.json").read_bytes())["launches"]
    assert [launch["behaviors"]["Team"]["first_step"] for launch in launches] == [0, 93]
