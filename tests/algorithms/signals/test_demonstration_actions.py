"""Unity's recorder stores each action in the record after the one that it answers (D21)."""

import pytest

from mlagents_tf.core.errors import InputError
from tests.algorithms.rig import DISCRETE, built
from tests.envs.unity import wire

ALIGN = ["align_demonstration_actions", "clean_demonstrations"]


@pytest.fixture
def recorded(tmp_path):
    """Two episodes that observe 0, 1, 2 and then end. `stored` is the first branch of their four records."""

    def write(stored=(0, 1, 2, 0), old=False):
        records = [
            wire.message(
                (1, wire.agent(1, wire.float_observation([seen] * 3), done=seen == 3)),
                (2, wire.message((1, wire.floats([action, 0])))),
            )
            for seen, action in enumerate(stored)
        ]
        path = tmp_path / "unity.demo"
        path.write_bytes(wire.demo_file(wire.brain("B", 0, [3, 2], old=old), records * 2))
        return str(path)

    return write


def imitating(path, **settings):
    signals = {"gail": {"demo_path": path, "use_actions": True}}
    return built("ppo", DISCRETE, behavioral_cloning={"demo_path": path}, reward_signals=signals, **settings)


def pairs(imitator):
    rows = imitator.demonstrations
    kept = rows["masks"] > 0
    return list(zip(rows["obs_0"][kept, 0].tolist(), rows["discrete_action"][kept, 0].tolist()))


def test_corrected_numerics_take_the_action_from_the_next_record(recorded, caplog):
    with imitating(recorded(), numerics="corrected") as trainer:
        cloning, gail = trainer.optimizer.cloning, trainer.optimizer.signals["gail"]

    assert pairs(cloning) == pairs(gail) == [(0, 1), (1, 2), (2, 0)] * 2
    assert cloning.demonstrations["prev_action"][:, 0].tolist() == [0, 1, 2] * 2
    assert "D21" not in caplog.text


def test_legacy_numerics_keep_the_late_action_and_say_so_once(recorded, caplog):
    with imitating(recorded()) as trainer:
        assert pairs(trainer.optimizer.cloning)[:3] == [(0, 0), (1, 1), (2, 2)]

    assert caplog.text.count("one record late") == 1


@pytest.mark.parametrize(("old", "cloned"), [(True, 2), (False, 3)])
def test_a_last_action_that_an_old_package_lost_is_not_cloned(recorded, old, cloned):
    steps = [(0, 1), (1, 2), (2, 2)]
    with imitating(recorded((0, 1, 2, 2), old), switch_on=ALIGN) as trainer:
        assert pairs(trainer.optimizer.cloning) == steps[:cloned] * 2
        assert pairs(trainer.optimizer.signals["gail"]) == steps * 2


def test_an_action_out_of_range_stops_only_those_who_read_actions(recorded, caplog):
    source = {"demo_path": recorded((0, 1, 7, 0))}

    with built("ppo", DISCRETE, reward_signals={"gail": source}) as trainer:
        assert len(pairs(trainer.optimizer.signals["gail"])) == 7
    assert "record 2 has the action" in caplog.text and "D21" not in caplog.text
    for reader in (
        {"behavioral_cloning": source},
        {"reward_signals": {"gail": source | {"use_actions": True}}},
    ):
        with pytest.raises(InputError, match="record 2 has the action"):
            built("ppo", DISCRETE, **reader)
