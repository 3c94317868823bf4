"""A SAC run that version 0.1.0 wrote, in format 1, with a camera between two vector sensors.

Never write it again. It came from `mlagents-tf train --engine feed` with its own configuration.yaml.
"""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.envs.tasks.catalog import TASKS
from mlagents_tf.envs.tasks.recall import Recall
from mlagents_tf.envs.tasks.task import View
from tests.run.runs import saved_step, tree

FIXTURE = Path(__file__).parent / "format-1-sensors" / "sac"
SENSORS = SensorSpec((2,), "a"), SensorSpec((20, 20, 1), "b"), SensorSpec((3,), "c")


def views(number):
    """Every sensor shows the same [n] numbers, so a column that is cut or ordered wrongly is seen."""
    vector = np.float32(number[:, None] + np.arange(5))
    return vector[:, :2], np.uint8(number[:, None, None, None] + np.zeros((20, 20, 1))), vector[:, 2:]


class Mixed(Recall):
    spec = BehaviorSpec(SENSORS, branches=(5,))

    def observe(self, areas, team):
        return View(views(self.rng.integers(200, size=len(areas))))


@pytest.mark.parametrize("is_goal", [False, True], ids=["plain", "goal"])
@pytest.mark.slow
def test_each_sensor_gets_its_own_column(monkeypatch, caplog, is_goal):
    """Version 0.1.0 took a goal sensor for a plain one, so its runs must resume with one."""
    sensors = (*SENSORS[:2], dataclasses.replace(SENSORS[2], is_goal=is_goal))
    monkeypatch.setattr(Mixed, "spec", dataclasses.replace(Mixed.spec, sensors=sensors))
    monkeypatch.setitem(TASKS, "mixed", Mixed)
    run = shutil.copytree(FIXTURE, Path("results", "sac"))

    arguments = str(run / "configuration.yaml"), "--resume", "--engine=feed", "--set=max_steps=90"
    assert main(["train", *arguments]) == 0

    assert "at step 39." in caplog.text and saved_step(run / "Recall") > 90
    assert is_goal or "WARNING" not in caplog.text
    old, new = (tree(each / "Recall", "buffer")["observations"]["parts"][0] for each in (FIXTURE, run))
    assert sorted(new) == ["obs_0", "obs_1", "obs_2"]
    numbers, kept = new["obs_0"][:, 0], len(old["vector_obs"])
    np.testing.assert_equal([new[name] for name in sorted(new)], views(numbers))
    np.testing.assert_equal(numbers[:kept], old["vector_obs"][:, 0])
    unfinished = tree(FIXTURE / "Recall")["behavior"]["rollouts"]["0"]["steps"]["vector_obs"][:, 0]
    assert len(unfinished) and np.isin(unfinished, numbers[kept:]).all()
