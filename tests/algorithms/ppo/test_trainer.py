import numpy as np
import pytest

from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.returns import normalize_advantages
from tests.algorithms.rig import SENSORS, built, intercept_updates, make_constant, mini_batch, play, stored


def test_a_buffer_past_its_size_is_used_in_whole_shuffled_batches_and_emptied():
    sizes = {"buffer_size": 20, "batch_size": 9, "num_epoch": 3}
    with built("ppo", memory={}, hyperparameters=sizes) as trainer:
        batches = intercept_updates(trainer)
        rounds = []

        play(trainer, [20, 8], after_each_step=lambda _: rounds.append(len(trainer.update())))

        assert len(trainer.buffer) == 0
    assert rounds == [0] * 28 + [9]  # 7 sequences make 3 batches of 2 in each epoch.
    epochs = np.reshape([batch["obs_0"][::4, 0] for batch in batches], (3, 6)).tolist()
    assert [len(set(epoch)) for epoch in epochs] == [6, 6, 6]
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("mended", [False, True])
def test_normalize_real_advantages_leaves_padding_out_of_the_statistics(mended):
    with built("ppo", memory={}, switch_on=["normalize_real_advantages"] * mended) as trainer:
        play(trainer, [5, 2, 1])
        raw, real = stored(trainer)["advantages"], stored(trainer)["masks"] > 0

        normalize_advantages(trainer.buffer, trainer.numerics)

        counted = raw[real] if mended else raw
        assert stored(trainer)["advantages"][real] == pytest.approx(
            (raw[real] - counted.mean()) / counted.std()
        )


@pytest.mark.parametrize(
    ("switch_on", "epsilon", "beta"), [([], 0.2, 0.250005), (["scheduled_epsilon_beta"], 0.3, 0.5)]
)
def test_scheduled_epsilon_beta_keeps_both_constant_on_a_constant_schedule(switch_on, epsilon, beta):
    constant = {"learning_rate_schedule": "constant", "epsilon": 0.3, "beta": 0.5}
    with built("ppo", hyperparameters=constant, max_steps=1000, switch_on=switch_on) as trainer:
        make_constant(trainer, {})
        play(trainer, [4])
        batch = mini_batch(trainer, range(4))
        batch["continuous_log_probs"] -= 1  # A ratio of e cubed, which is clipped.
        batch["advantages"][:], batch["extrinsic_returns"][:] = 1, 2

        results = trainer.optimizer.update(batch, step=500)

    entropy = 0.5 * np.log(2 * np.pi * np.e)
    assert results["losses/policy"] == pytest.approx(-1 - epsilon)
    assert results["losses/total"] == pytest.approx(-1 - epsilon + 0.5 * 2**2 - beta * entropy, abs=1e-6)


@pytest.mark.parametrize(
    ("signal", "switch_on", "masks"),
    [
        ("extrinsic", [], [0, 0, 1, 1]),
        ("curiosity", [], [1] * 4),
        ("curiosity", ["curiosity_keeps_burn_in"], [0, 0, 1, 1]),
    ],
)
def test_curiosity_keeps_burn_in_masks_the_start_of_each_sequence_again(signal, switch_on, masks):
    with built(
        "ppo", memory={"burn_in_ratio": 0.6}, reward_signals={signal: {}}, switch_on=switch_on
    ) as trainer:
        play(trainer, [8])
        batch = mini_batch(trainer, [0, 1])

        feed = trainer.optimizer.construct_feed_dict(batch)

    assert feed[trainer.optimizer.program.placeholders["masks"]].tolist() == masks * 2
    assert batch["masks"].all()  # Curiosity reads the same batch, without burn-in.


@pytest.mark.parametrize(("switch_on", "ratio"), [([], 3 / 5), (["single_masking"], 1)])
def test_single_masking_makes_the_first_ratio_one_for_a_rare_choice_too(switch_on, ratio):
    """Masking adds 2e-7, so a probability of 1e-7 is 3e-7 when acting and 5e-7 when masked again."""
    behavior = BehaviorSpec(SENSORS, branches=(2,))
    with built("ppo", behavior, switch_on=switch_on) as trainer:
        # The hidden layer puts out swish(20), which is 20.
        logits = np.tile([0, np.log(1e-7) / 100], (5, 1))
        make_constant(trainer, {"policy/main_graph_0/hidden_0/bias": [20] * 5, "policy/dense/kernel": logits})
        play(trainer, [8])
        batch = mini_batch(trainer, np.flatnonzero(stored(trainer)["action_mask"].all(axis=1)))
        batch["discrete_action"][:], batch["advantages"][:] = 1, 1

        assert -trainer.optimizer.update(batch)["losses/policy"] == pytest.approx(ratio, rel=1e-4)


@pytest.mark.parametrize(("switch_on", "error"), [([], 2.8), (["unclipped_value_loss"], 2)])
def test_unclipped_value_loss_gives_credit_for_moving_further_than_epsilon(switch_on, error):
    with built("ppo", switch_on=switch_on) as trainer:
        make_constant(trainer, {})
        play(trainer, [4])
        batch = mini_batch(trainer, range(4))
        batch["extrinsic_value_estimates"][:], batch["extrinsic_returns"][:] = -1, 2

        assert trainer.optimizer.update(batch)["Losses/Value Loss"] == pytest.approx(error**2)


@pytest.mark.parametrize(("switch_on", "gain"), [([], 0.2), (["clip_each_action"], 0.3)])
def test_clip_each_action_lets_three_ratios_move_where_their_product_is_clipped(switch_on, gain):
    with built("ppo", switch_on=switch_on) as trainer:
        play(trainer, [4])
        batch = mini_batch(trainer, range(4))
        batch["continuous_log_probs"] -= np.log(1.1, dtype=np.float32)
        batch["advantages"][:] = 1

        assert -trainer.optimizer.update(batch)["losses/policy"] == pytest.approx(1 + gain, rel=1e-4)
