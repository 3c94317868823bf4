"""What a run shows in TensorBoard, and at which steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.run.behaviors.statistics import episode_lengths, summaries_due
from tests.envs.unity.players import free_ports, make_player, read_episodes
from tests.run.runs import RECALL, config, disturbed, listed, summaries, train

COMMON_TAGS = {
    "Environment/Cumulative Reward",
    "Environment/Episode Length",
    "Policy/Entropy",
    "Policy/Extrinsic Reward",
    "Policy/Extrinsic Value Estimate",
    "Policy/Learning Rate",
    "Losses/Policy Loss",
    "Losses/Value Loss",
    "Recall/Delay",
}
SAC_TAGS = {"Losses/Q1 Loss", "Losses/Q2 Loss", "Policy/Entropy Coeff"}
CURIOSITY_TAGS = {
    "Policy/Curiosity Reward",
    "Policy/Curiosity Value Estimate",
    "Losses/Curiosity Forward Loss",
    "Losses/Curiosity Inverse Loss",
}


@pytest.mark.parametrize(
    ("trainer", "overrides", "own"),
    [("ppo", (), set()), ("sac", ("curiosity.encoding_size=4",), SAC_TAGS | CURIOSITY_TAGS)],
)
@pytest.mark.slow
def test_the_tags_are_those_of_0_15(tmp_path, trainer, overrides, own):
    train(tmp_path / "run", "numerics=0.15", *overrides, trainer=trainer)

    assert summaries(tmp_path / "run/Recall").keys() == COMMON_TAGS | own


def test_0_23_adds_epsilon_and_beta(finished_run):
    assert summaries(finished_run / "Recall").keys() == COMMON_TAGS | {"Policy/Epsilon", "Policy/Beta"}


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 30), st.lists(st.integers(1, 25), max_size=8), st.integers(1, 12))
def test_a_batch_gives_the_summaries_of_its_trajectories_taken_one_by_one(start, lengths, frequency):
    expected, step = [], start
    for index, length in enumerate(lengths):
        reached = [each for each in range(step + 1, step + length + 1) if each % frequency == 0]
        if reached and step:
            expected.append((index, reached[0]))
        step += length

    assert summaries_due(start, np.array(lengths, int), frequency) == expected


@pytest.mark.parametrize(
    ("numerics", "returns"), [("0.15", {8: 3.5}), ("0.23", {8: 1, 16: 2.5, 24: 4.5})], ids=["0.15", "0.23"]
)
def test_a_summary_inside_a_batch_holds_the_trajectories_before_it(tmp_path, numerics, returns):
    def pay_each_agent_its_number(report):
        report.steps["Recall?team=0"].reward[:6] = np.arange(1, 7)

    env = disturbed("task:recall?agents=6&delay=3", {4: pay_each_agent_its_number})

    train(tmp_path / "run", f"numerics={numerics}", "summary_freq=8", "max_steps=1", env=env)

    shown = summaries(
        tmp_path / "run/Recall"
    )  # Six trajectories of 4: the 2nd, 4th and 6th reach a multiple.
    assert shown["Policy/Extrinsic Reward"] == {8: 1, 16: 2.5, 24: 4.5}
    assert shown["Environment/Cumulative Reward"] == returns


@pytest.mark.parametrize(
    ("numerics", "horizon", "reported"),
    [("0.15", 64, 689), ("0.15", 10, 630), ("0.23", 10, 699), ("corrected", 10, 700)],
)
def test_an_episode_of_700_steps_is_reported_as_its_numerics_did(numerics, horizon, reported):
    settings = config(f"numerics={numerics}", f"time_horizon={horizon}").for_behavior("Any")

    assert episode_lengths(np.array([700]), settings) == [reported]


def test_a_player_of_0_13_counts_steps_of_the_scene(tmp_path, caplog):
    build = make_player(tmp_path / "player", "recall?agents=4&delay=3", "--protocol", "API-13")

    result = train(tmp_path / "run", f"base_port={free_ports()}", env=build)

    assert result.steps == {"Recall": 101} and "count steps of the scene" in caplog.text
    assert list(summaries(tmp_path / "run/Recall")["Environment/Cumulative Reward"]) == [40, 80]
    assert len(read_episodes(tmp_path / "player")) == 100  # Four agents, and four steps to an episode.


def test_save_freq_counts_steps_of_the_scene(tmp_path):
    train(tmp_path / "run", "max_steps=40", env=RECALL, save_freq=5)

    assert listed(tmp_path / "run/Recall") == ["model-48.ckpt", "model-32.ckpt", "model-16.ckpt"]
