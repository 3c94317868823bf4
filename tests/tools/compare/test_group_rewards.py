import pytest

from mlagents_tf.tools.compare.comparison import compare_runs
from mlagents_tf.tools.compare.group_rewards import GROUP_REWARD
from mlagents_tf.tools.compare.settings import differences, flatten_settings
from tests.tools.compare.runs import learning, write_sweep


def team(folder, group_return):
    return write_sweep(folder, [0.10, 0.11, 0.09], others={GROUP_REWARD: learning(group_return)})


def test_teams_are_scored_with_their_group_rewards(tmp_path):
    result = compare_runs([team(tmp_path / "a", 1)], [team(tmp_path / "b", 0.2)])

    assert result.judgement.verdict == "worse"
    assert result.baseline.final_returns == pytest.approx([1.10, 1.11, 1.09])


def test_group_rewards_are_left_out_unless_every_run_logs_them(tmp_path):
    result = compare_runs([team(tmp_path / "a", 1)], [write_sweep(tmp_path / "b", [0.10, 0.11, 0.09])])

    assert result.baseline.final_returns == pytest.approx([0.10, 0.11, 0.09])
    assert any("group rewards are left out" in note for note in result.notes)


def test_the_encoding_size_that_1_1_0_leaves_empty_is_no_difference():
    ours, theirs = (
        flatten_settings(
            {"reward_signals": {"rnd": {"encoding_size": size, "network_settings": {"hidden_units": 128}}}}
        )
        for size in (128, None)
    )

    assert differences([ours], [theirs]) == []
