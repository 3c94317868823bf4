"""The memory placeholders, what each is fed, and the critic's pass over a trajectory."""

import numpy as np
import pytest

from tests.algorithms.rig import (
    DISCRETE,
    GAMMA,
    built,
    mini_batch,
    play,
    scramble,
    stored,
    variables,
)
from tests.algorithms.unrolling import Networks
from tests.data.reports import TERMINATED, TRUNCATED


def fed_memories(trainer, sequences):
    """By placeholder name, from a batch whose stored memories are 1, 2 and 3."""
    optimizer = trainer.optimizer
    batch = {
        name: np.zeros((sequences * optimizer.sequences.length, 1)) for name in optimizer.program.placeholders
    }
    batch["memory"] = np.ones((sequences, trainer.actor.spec.memory_size))
    batch["critic_memory"] = np.full((sequences, optimizer.m_size), 2.0)
    batch["next_critic_memory"] = np.full((sequences, optimizer.m_size), 3.0)
    feed = optimizer.construct_feed_dict(batch)
    return {tensor.op.name: value.tolist() for tensor, value in feed.items() if "recurrent" in tensor.name}


@pytest.mark.parametrize(
    ("initial_state", "length", "policy", "value", "q", "target"),
    [
        ("zero", 4, 0, 0, 0, 0),
        ("policy", 4, 1, 0, 0, 0),
        ("value", 4, 1, 2, 0, 3),
        ("value", 1, 1, 2, 0, 2),
        ("all", 4, 1, 2, 2, 3),
        ("all", 1, 1, 2, 2, 3),
    ],
)
def test_sac_feeds_a_row_per_sequence_of_what_is_stored_or_zeros(
    initial_state, length, policy, value, q, target
):
    with built("sac", memory={"initial_state": initial_state, "sequence_length": length}) as trainer:
        assert fed_memories(trainer, 2) == {
            "recurrent_in": [[policy] * 6] * 2,
            "value_recurrent_in": [[value] * 6 + [q] * 12] * 2,
            "target_recurrent_in": [[target] * 6] * 2,
        }


@pytest.mark.parametrize(
    ("initial_state", "policy", "critic"), [("zero", 0, 0), ("policy", 1, 0), ("value", 1, 2), ("all", 1, 2)]
)
def test_ppo_feeds_a_row_per_sequence_of_what_is_stored_or_zeros(initial_state, policy, critic):
    with built("ppo", memory={"initial_state": initial_state, "critic_memory_size": 4}) as trainer:
        assert fed_memories(trainer, 2) == {
            "recurrent_in": [[policy] * 6] * 2,
            "recurrent_value_in": [[critic] * 4] * 2,
        }


@pytest.mark.parametrize(
    ("memory", "size", "critic_size", "output", "critic_output"),
    [
        ({"memory_size": 8}, 8, 8, 4, 4),
        ({"memory_size": 8, "critic_memory_size": 4}, 8, 4, 4, 2),
        ({"cell": "gru", "memory_size": 7, "critic_memory_size": 3}, 7, 3, 7, 3),
    ],
)
def test_sac_networks_have_their_names_and_widths(memory, size, critic_size, output, critic_output):
    with built("sac", memory=memory) as trainer:
        optimizer, weights = trainer.optimizer, variables(trainer)
        target = optimizer.target_network
        inputs = trainer.actor.memory_in, optimizer.policy_network.memory_in, target.memory_in
        (episode,) = play(trainer, [1])

    assert {tensor.op.name: tensor.shape.as_list() for tensor in (*inputs, target.sequence_length)} == {
        "recurrent_in": [None, size],
        "value_recurrent_in": [None, 3 * critic_size],
        "target_recurrent_in": [None, critic_size],
        "sac_sequence_length": [],
    }
    assert optimizer.m_size == 3 * critic_size
    assert episode.decided("recurrent_out").shape == (1, size)
    assert len(weights["policy/mu/kernel"]) == output
    assert len(weights["critic/q/q2_encoding/extrinsic_q2/kernel"]) == critic_output


@pytest.mark.parametrize("kind", ["ppo", "sac"])
def test_the_bootstrap_value_is_one_more_step_from_the_trajectorys_last_memory(kind):
    with built(kind, memory={}) as trainer:
        scramble(trainer)
        (episode,) = play(trainer, [7])
        networks = Networks(variables(trainer), trainer.behavior)
        values = (networks.ppo_values if kind == "ppo" else networks.sac_values)(episode)[0]

        def estimate(start, end, done=False, memory=None):
            steps = {"obs_0": episode.observations[start:end]}
            steps["continuous_action"] = episode.decided("continuous_action")[start:end]
            following = {"obs_0": episode.observations[end : end + 1]}
            return trainer.optimizer.get_trajectory_value_estimates(steps, following, done, memory=memory)

        first = estimate(0, 3)
        rest = estimate(3, 7, done=True, memory=first.memories[-1:])
        from_blank = estimate(3, 7)

    assert first.values["extrinsic"] == pytest.approx(values[:3], abs=1e-5)
    assert first.bootstrap["extrinsic"] == pytest.approx(values[3:4], abs=1e-5)
    assert rest.values["extrinsic"] == pytest.approx(values[3:7], abs=1e-5)
    assert rest.bootstrap["extrinsic"].tolist() == [0]
    assert from_blank.values["extrinsic"] != pytest.approx(values[3:7], abs=0.01)


@pytest.mark.parametrize(("ending", "share"), [(TERMINATED, 0), (TRUNCATED, GAMMA)])
def test_ppo_bootstraps_past_a_time_limit_but_not_past_an_ending(ending, share):
    with built("ppo", memory={"sequence_length": 1}) as trainer:
        scramble(trainer)
        (episode,) = play(trainer, [3], ending=ending)
        values = Networks(variables(trainer), trainer.behavior).ppo_values(episode)[0]

        last_return = stored(trainer)["extrinsic_returns"][-1]

    assert last_return == pytest.approx(episode.rewards[-1] + share * values[-1], abs=1e-5)


@pytest.mark.parametrize("mended", [False, True])
def test_store_input_memory_stores_what_went_into_each_step(mended):
    with built("ppo", memory={}, switch_on=["store_input_memory"] * mended) as trainer:
        outputs = play(trainer, [4])[0].decided("recurrent_out").tolist()

        assert stored(trainer)["memory"].tolist() == ([[0] * 6, *outputs[:-1]] if mended else outputs)


@pytest.mark.parametrize(("switch_on", "masks"), [([], [0, 1, 1, 1]), (["pad_at_end"], [1, 1, 1, 0])])
def test_pad_at_end_moves_the_padding(switch_on, masks):
    with built("ppo", memory={}, switch_on=switch_on) as trainer:
        play(trainer, [3])

        assert stored(trainer)["masks"].tolist() == masks


@pytest.mark.parametrize("mended", [False, True])
def test_own_previous_action_stops_agents_from_reading_the_first_ones(mended):
    with built("ppo", DISCRETE, memory={}, switch_on=["own_previous_action"] * mended) as trainer:
        first, second = (each.decided("discrete_action").tolist() for each in play(trainer, [8], agents=2))

        previous = stored(trainer)["prev_action"][8:].tolist()

    assert first[:-1] != second[:-1]
    assert previous == [[0, 0], *(second if mended else first)[:-1]]


@pytest.mark.parametrize("mended", [False, True])
def test_store_critic_memory_starts_later_sequences_from_the_critics_own_memory(mended):
    with built("ppo", memory={}, switch_on=["store_critic_memory"] * mended) as trainer:
        (episode,) = play(trainer, [8])
        memories = Networks(variables(trainer), trainer.behavior).ppo_values(episode)[1]

        feed = trainer.optimizer.construct_feed_dict(mini_batch(trainer, [1]))

    assert np.abs(memories[4]).max() > 0.01
    assert feed[trainer.optimizer.critic_memory_in][0] == pytest.approx(memories[4] * mended, abs=1e-5)


@pytest.mark.parametrize("mended", [False, True])
@pytest.mark.slow
def test_gradient_through_burn_in_trains_the_weights_that_only_earlier_steps_used(mended):
    switch_on = ["gradient_through_burn_in"] * mended
    with built("ppo", memory={"burn_in": 4}, switch_on=switch_on) as trainer:
        play(trainer, [8])
        batch, before = mini_batch(trainer, [1]), variables(trainer)
        batch["obs_0"][:, 0] = 0  # Now only the burn-in steps feed the kernel's first row.

        trainer.optimizer.update(batch)

        kernel = "policy/main_graph_0/hidden_0/kernel"
        moved = (variables(trainer)[kernel] != before[kernel]).any(axis=1)

    assert moved.tolist() == [mended, True, True]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_long_memory_start_makes_an_untrained_cell_carry_a_cue_past_a_sequence(cell):
    def share_kept(switch_on):
        """Of the difference that the first observation makes to the memory, 16 blank steps later."""
        with built("ppo", memory={"cell": cell, "memory_size": 64}, switch_on=switch_on) as trainer:
            actor, memory, gaps = trainer.actor, np.zeros((2, 64), np.float32), []
            for seen in [np.eye(2, 3, dtype=np.float32), *[np.zeros((2, 3), np.float32)] * 16]:
                inputs = {"obs_0": seen, "memory": memory} | actor.draw_noise(2, None)
                memory = actor.act(inputs)["recurrent_out"]
                gaps.append(np.linalg.norm(memory[0] - memory[1]))
        return gaps[-1] / gaps[0]

    assert share_kept([]) < 0.1 < 0.25 < share_kept(["long_memory_start"])
