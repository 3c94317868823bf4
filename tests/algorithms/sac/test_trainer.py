import numpy as np
import pytest

from mlagents_tf.core.errors import DivergedError
from tests.algorithms.rig import built, changed, intercept_updates, mini_batch, play, stored, variables
from tests.data.reports import TRUNCATED

TARGET = "target_network/"
KERNEL = "critic/value/encoder/hidden_0/kernel"


@pytest.mark.parametrize("mended", [False, True])
def test_copy_target_at_start_makes_the_target_equal_the_value_network(mended):
    with built("sac", switch_on=["copy_target_at_start"] * mended) as trainer:
        weights = variables(trainer)

    for name in (KERNEL, "critic/value/extrinsic_value/kernel"):
        assert np.array_equal(weights[name], weights[TARGET + name]) == mended


def test_the_target_moves_by_tau_towards_the_updated_value_network_unless_the_update_fails():
    with built("sac", hyperparameters={"tau": 0.25, "learning_rate": 0.1}) as trainer:
        play(trainer, [8])
        batch, before = mini_batch(trainer, range(8)), variables(trainer)
        with pytest.raises(DivergedError):
            trainer.optimizer.update(batch | {"masks": batch["masks"] * np.nan})
        assert not changed(before, variables(trainer))

        trainer.optimizer.update(batch)

        after = variables(trainer)
    assert np.abs(after[KERNEL] - before[KERNEL]).max() > 0.05
    assert after[TARGET + KERNEL] == pytest.approx(
        0.75 * before[TARGET + KERNEL] + 0.25 * after[KERNEL], abs=1e-6
    )


@pytest.mark.parametrize(("switch_on", "successor"), [([], 2), (["keep_timeout_observation"], 3)])
def test_keep_timeout_observation_keeps_the_real_successor_at_a_time_limit(switch_on, successor):
    with built("sac", switch_on=switch_on) as trainer:
        (episode,) = play(trainer, [3], ending=TRUNCATED)

        rows = stored(trainer)

    assert np.array_equal(rows["next_obs_0"], episode.observations[[1, 2, successor]])
    assert not rows["done"].any()


@pytest.mark.parametrize(("switch_on", "seen"), [([], 5), (["fresh_target_normalizer"], 8)])
def test_fresh_target_normalizer_includes_the_latest_trajectory(switch_on, seen):
    with built("sac", network={"normalize": True}, switch_on=switch_on) as trainer:
        observations = np.vstack([episode.observations[:-1] for episode in play(trainer, [5, 3])])

        state = variables(trainer)

    assert (state["normalization_steps"], state[TARGET + "normalization_steps"]) == (8, seen)
    assert state[TARGET + "running_mean"] == pytest.approx(observations[:seen].mean(axis=0), abs=1e-6)


@pytest.mark.parametrize(
    ("switch_on", "kept", "masks"), [([], 51, [1, 1, 1, 0]), (["truncate_whole_sequences"], 48, [0, 1, 1, 1])]
)
def test_truncate_whole_sequences_keeps_sequences_in_step(switch_on, kept, masks):
    with built("sac", memory={}, hyperparameters={"buffer_size": 64}, switch_on=switch_on) as trainer:
        intercept_updates(trainer)
        play(trainer, [3] * 18)
        assert len(trainer.buffer) == 72

        trainer.update()

        assert len(trainer.buffer) == kept
        assert mini_batch(trainer, [5])["masks"].tolist() == masks


def test_no_corrected_sample_spans_two_episodes_while_the_buffer_wraps_around():
    settings = {"memory": {"burn_in": 3}, "hyperparameters": {"buffer_size": 39}, "time_horizon": 6}
    with built("sac", numerics="corrected", **settings) as trainer:
        batches = intercept_updates(trainer)
        episodes = play(trainer, [11, 2, 7, 1, 5] * 3, agents=2, after_each_step=trainer.update)
        assert trainer.buffer.steps.start > 4 * 39

    place = {reward: (i, t) for i, episode in enumerate(episodes) for t, reward in enumerate(episode.rewards)}
    seen = {
        row[0]: (i, t) for i, episode in enumerate(episodes) for t, row in enumerate(episode.observations)
    }
    assert len(batches) > 100
    for batch in batches:
        for index, warm in enumerate(batch["warmup_steps"]):
            rewards = batch["environment_rewards"].reshape(-1, 4)[index][
                batch["masks"].reshape(-1, 4)[index] > 0
            ]
            steps = [seen[each] for each in batch["warmup_obs_0"][3 * index : 3 * index + warm, 0]]
            steps += [place[reward] for reward in rewards]
            assert steps == [(steps[0][0], steps[0][1] + offset) for offset in range(len(steps))]


def test_an_entropy_coefficient_of_zero_stays_zero_and_trains():
    with built("sac", hyperparameters={"init_entcoef": 0, "learning_rate": 0.1}) as trainer:
        play(trainer, [8])
        before = variables(trainer)

        results = [trainer.optimizer.update(mini_batch(trainer, range(8))) for _ in range(3)]

        assert [each["Policy/Entropy Coeff"] for each in results] == [0, 0, 0]
        assert KERNEL in changed(before, variables(trainer))


@pytest.mark.parametrize("kind", ["sac", "ppo"])
def test_a_batch_size_below_the_sequence_length_trains_on_one_sequence(kind):
    with built(kind, memory={}, hyperparameters={"batch_size": 2, "buffer_size": 6}) as trainer:
        batches = intercept_updates(trainer)
        play(trainer, [8])

        trainer.update()

    assert {len(batch["masks"]) for batch in batches} == {4}
