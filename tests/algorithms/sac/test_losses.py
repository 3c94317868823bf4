import numpy as np
import pytest
from scipy import stats

from mlagents_tf.algorithms.sac.losses import (
    all_pairs_value_loss,
    soft_q_loss,
    soft_value_loss,
    temperature_loss,
)
from tests.algorithms.rig import ALPHA, GAMMA, built, make_constant
from tests.evaluating import evaluate, gradients


def test_q_loss_stops_at_an_ending_and_moves_only_q():
    inputs = {"q": [1, 1], "reward": [2, 2], "discount": [0.5, 0], "next_value": [4, 4]}

    assert evaluate(soft_q_loss, **inputs).tolist() == [4.5, 0.5]  # backups: 2 + 0.5 * 4, and 2 alone
    assert gradients(soft_q_loss, **inputs) == {name: [0, 0] for name in inputs} | {"q": [-3, -1]}


def test_q_loss_refuses_a_column_that_would_broadcast():
    with pytest.raises(ValueError, match=r"q has shape \[2, 1\], expected \[N\]"):
        evaluate(soft_q_loss, q=[[1], [1]], reward=[0, 0], discount=[0, 0], next_value=[0, 0])


def test_value_loss_aims_at_q_less_the_entropy_cost_and_moves_only_the_value():
    inputs = {"value": [1], "q": [5], "entropy_cost": [1]}

    assert evaluate(soft_value_loss, **inputs).tolist() == [4.5]
    assert gradients(soft_value_loss, **inputs) == {"value": [-3], "q": [0], "entropy_cost": [0]}


def test_the_legacy_value_loss_pairs_each_row_with_every_valid_cost():
    inputs = {"value": [1, 0, 0], "q": [1, 2, 0], "entropy_cost": [1, 3, 99], "mask": [1, 1, 0]}

    assert evaluate(all_pairs_value_loss, **inputs).tolist() == [(1 + 9) / 4, (1 + 1) / 4, (1 + 9) / 4]
    assert gradients(all_pairs_value_loss, **inputs)["entropy_cost"] == [0, 0, 0]


def test_the_temperature_rises_where_entropy_is_below_its_target():
    inputs = {"log_alpha": [1, 2], "log_prob": [[-1, -4]], "target_entropy": [2, 2]}

    assert evaluate(temperature_loss, **inputs).tolist() == [-(1 * 1 + 2 * -2) / 2]
    assert gradients(temperature_loss, **inputs)["log_alpha"] == [-0.5, 1]
    assert gradients(temperature_loss, **inputs)["log_prob"] == [[0, 0]]


VALUE, Q1, Q2, NEXT_VALUE = 0.5, 2.0, -1.0, 3.0
MASK, DONE, REWARDS = np.float32([[0, 1, 1, 1], [0, 0, 0, 1], [10, 1, -2, 0.5]])
NOISE = np.random.default_rng(0).standard_normal((4, 3), np.float32)
LOG_PROBS = (stats.norm.logpdf(NOISE) - np.log(1 - np.tanh(NOISE) ** 2 + 1e-6)).sum(axis=1)


def expected_losses(switch, signal):
    """The legacy formulas for constant networks and a standard normal policy, with one of them mended."""
    critic_mask, policy_mask = (
        (MASK / MASK.mean(),) * 2 if switch == "mask_critic_losses" else (MASK.mean(), MASK)
    )
    continues = 1 if switch == "intrinsic_ignores_done" and signal != "extrinsic" else 1 - DONE
    backup = REWARDS * (signal == "extrinsic") + GAMMA * continues * NEXT_VALUE
    value_errors = 0.5 * (VALUE - min(Q1, Q2) + ALPHA * LOG_PROBS) ** 2
    dimensions = 1 if switch == "summed_policy_entropy" else 3
    q = min(Q1, Q2) if switch == "policy_uses_both_q" else Q1
    entropy_target = -3 if switch == "single_entropy_target" else -9
    return {
        "Losses/Q1 Loss": np.mean(critic_mask * 0.5 * (backup - Q1) ** 2),
        "Losses/Q2 Loss": np.mean(critic_mask * 0.5 * (backup - Q2) ** 2),
        "losses/v": np.mean(
            (critic_mask if switch == "rowwise_value_backup" else policy_mask) * value_errors
        ),
        "Losses/Policy Loss": np.mean(policy_mask * (ALPHA * LOG_PROBS / dimensions - q)),
        "losses/entropy_coef": -np.log(ALPHA) * np.mean(critic_mask * (LOG_PROBS + entropy_target)),
    }


@pytest.mark.parametrize(
    ("switch", "signal", "moved"),
    [
        (None, "extrinsic", 0),
        ("mask_critic_losses", "extrinsic", 5),
        ("rowwise_value_backup", "extrinsic", 1),
        ("single_entropy_target", "extrinsic", 1),
        ("summed_policy_entropy", "extrinsic", 1),
        ("policy_uses_both_q", "extrinsic", 1),
        ("intrinsic_ignores_done", "extrinsic", 0),
        ("intrinsic_ignores_done", "rnd", 2),
    ],
)
def test_a_switch_changes_its_own_losses_and_no_other(switch, signal, moved):
    observations = dict.fromkeys(("obs_0", "next_obs_0", "continuous_action", "noise"), NOISE)
    batch = observations | {"masks": MASK, "done": DONE, "environment_rewards": REWARDS}
    biases = {
        f"critic/value/{signal}_value/bias": [VALUE],
        f"critic/q/q1_encoding/{signal}_q1/bias": [Q1],
        f"critic/q/q2_encoding/{signal}_q2/bias": [Q2],
        f"target_network/critic/value/{signal}_value/bias": [NEXT_VALUE],
    }
    with built("sac", switch_on=filter(None, [switch]), reward_signals={signal: {"gamma": GAMMA}}) as trainer:
        make_constant(trainer, biases)

        results = trainer.optimizer.update(batch)

    expected, legacy = expected_losses(switch, signal), expected_losses(None, signal)
    assert {tag: results[tag] for tag in expected} == pytest.approx(expected, rel=1e-5)
    assert sum(abs(expected[tag] - legacy[tag]) > 0.01 for tag in expected) == moved
