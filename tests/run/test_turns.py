"""Training while groups of builds take turns."""

import numpy as np
import pytest

from mlagents_tf.algorithms.sac.trainer import SACTrainer
from tests.envs.unity.players import free_ports, make_player
from tests.run.runs import tensors, train


@pytest.mark.slow
def test_a_seed_gives_one_run_at_any_pace_and_a_step_has_one_update(tmp_path, monkeypatch):
    def run(name, groups, *switches):
        updates.clear()
        build = make_player(tmp_path / f"{name}-player", "recall?agents=2", *switches)
        settings = {"num_envs": 2, "env_groups": groups, "base_port": free_ports(2)}
        overrides = [f"env_settings.{key}={value}" for key, value in settings.items()]
        train(tmp_path / name, *overrides, env=build, trainer="sac")
        return tensors(tmp_path / name / "Recall"), len(updates)

    updates, update = [], SACTrainer.update
    monkeypatch.setattr(SACTrainer, "update", lambda *arguments: updates.append(1) or update(*arguments))

    (quick, in_turns), (slow, _) = run("quick", 2), run("slow", 2, "--frame-ms", 20)
    monkeypatch.setattr(SACTrainer, "can_update_early", lambda self, unfinished: False)
    _, in_lockstep = run("together", 1)

    np.testing.assert_equal(quick, slow)
    assert in_turns == in_lockstep > 20
