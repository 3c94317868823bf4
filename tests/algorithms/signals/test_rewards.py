import dataclasses

import numpy as np
import pytest

from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from tests.algorithms.rig import (
    DISCRETE,
    HYBRID,
    built,
    changed,
    make_constant,
    play,
    stored,
    variables,
    write,
)
from tests.data.reports import trajectories


def batch_of(behavior, rows=4):
    observations = np.random.default_rng(0).standard_normal((rows + 1, 3), np.float32)
    return {
        "obs_0": observations[:-1],
        "next_obs_0": observations[1:],
        "continuous_action": np.full((rows, behavior.continuous), 0.5, np.float32),
        "discrete_action": np.ones((rows, 2), np.int32),
        "done": np.zeros(rows, np.float32),
        "masks": np.ones(rows, np.float32),
    }


def rewards(trainer, name, batch):
    """For the first row of `batch`, as a trajectory."""
    one_step = dataclasses.replace(
        trajectories([0, 0]),
        columns={key: column[:1] for key, column in batch.items()},
        final={"obs_0": batch["next_obs_0"][:1]},
    )
    return trainer.optimizer.signals.evaluate(one_step).scaled[name].item()


def update(signal, batch):
    return signal.update(batch | signal.draw(len(batch["masks"]), np.random.default_rng(0)))


@pytest.mark.parametrize(("strength", "reward"), [(0.1, 0.25), (1, 1)])
def test_curiosity_pays_its_forward_error_up_to_one(strength, reward):
    settings = {"strength": strength, "encoding_size": 2, "learning_rate": 0}
    with built("ppo", HYBRID, reward_signals={"curiosity": settings}) as trainer:
        make_constant(trainer, {"optimizer//dense_5/bias": [1, 2]})  # The forward model's output.

        losses = update(trainer.optimizer.signals["curiosity"], batch_of(HYBRID))

        assert rewards(trainer, "curiosity", batch_of(HYBRID)) == pytest.approx(reward)
    assert losses["Losses/Curiosity Forward Loss"] == pytest.approx(0.5 * (1 + 4))
    assert losses["Losses/Curiosity Inverse Loss"] == pytest.approx(2 * 0.5**2 + np.log(3) + np.log(2))


def test_gail_with_an_undecided_discriminator_by_hand(record):
    settings = {"demo_path": record(9), "strength": 2, "use_vail": True, "learning_rate": 0}
    with built("ppo", DISCRETE, reward_signals={"gail": settings}) as trainer:
        make_constant(trainer, {"optimizer//gail_sigma_vail": np.ones(128)})

        results = update(trainer.optimizer.signals["gail"], batch_of(DISCRETE))

        assert rewards(trainer, "gail", batch_of(DISCRETE)) == pytest.approx(2 * np.log(2), abs=1e-5)
        assert variables(trainer)["optimizer//gail_beta"] == pytest.approx(1 - 0.0005 * 0.5)
    penalty = 10 * (np.sqrt(1e-7) - 1) ** 2
    assert results["Losses/GAIL Loss"] == pytest.approx(2 * np.log(2) + penalty + (0 - 0.5), abs=1e-4)


@pytest.mark.parametrize(
    ("switch_on", "drawn"), [([], {0, 1, 2, 3, 4}), (["clean_demonstrations"], {1, 2, 4})]
)
def test_clean_demonstrations_keep_padding_and_terminal_records_from_gail(record, switch_on, drawn):
    signals = {"gail": {"demo_path": record(5, endings=[3])}}
    with built("ppo", DISCRETE, memory={}, reward_signals=signals, switch_on=switch_on) as trainer:
        expert = trainer.optimizer.signals["gail"].draw(200, np.random.default_rng(0))

    assert set(expert["expert_obs_0"].ravel()) == drawn


def test_rnd_pays_less_for_what_it_has_seen_than_for_what_it_has_not():
    settings = {"strength": 0.5, "encoding_size": 16, "learning_rate": 0.01}
    with built("ppo", DISCRETE, reward_signals={"rnd": settings}) as trainer:
        seen = batch_of(DISCRETE, rows=1)
        losses = [update(trainer.optimizer.signals["rnd"], seen)["Losses/RND Loss"] for _ in range(100)]
        familiar = rewards(trainer, "rnd", seen)
        novel = rewards(trainer, "rnd", seen | {"obs_0": seen["obs_0"] + 2})

        assert familiar == pytest.approx(
            0.5 * update(trainer.optimizer.signals["rnd"], seen)["Losses/RND Loss"]
        )
    assert familiar < losses[0] / 100
    assert novel > 100 * familiar


@pytest.mark.parametrize("name", ["curiosity", "gail", "rnd"])
def test_a_signal_pays_nothing_until_an_update_succeeds_and_ignores_padding(record, name):
    settings = {"demo_path": record(9), "use_vail": True, "use_actions": True} if name == "gail" else {}
    with built("ppo", DISCRETE, numerics="corrected", reward_signals={name: settings}) as trainer:
        signal, batch, start = trainer.optimizer.signals[name], batch_of(DISCRETE), variables(trainer)
        batch["masks"][-1] = 0

        with pytest.raises(DivergedError, match=f"The {signal.label} loss"):
            update(signal, batch | {"obs_0": batch["obs_0"] * np.nan})
        assert not changed(start, variables(trainer))
        assert rewards(trainer, name, batch) == 0

        clean = update(signal, batch) | variables(trainer)
        assert rewards(trainer, name, batch) > 0

        write(trainer, start)
        spoilt = batch | {"obs_0": np.vstack([batch["obs_0"][:-1], np.float32([9, -9, 9])])}
        assert not changed(clean, update(signal, spoilt) | variables(trainer))


def test_only_the_extrinsic_return_ends_with_the_episode():
    signals = {"extrinsic": {"strength": 2, "gamma": 0.9}, "rnd": {"gamma": 0.5}}
    with built("ppo", reward_signals=signals) as trainer:
        make_constant(trainer, {f"optimizer//{name}_value/bias": [4] for name in signals})
        reward = play(trainer, [1])[0].rewards[0]

        row = {name: column[0] for name, column in stored(trainer).items()}

    assert (row["extrinsic_returns"], row["rnd_returns"]) == pytest.approx((2 * reward, 0.5 * 4), abs=1e-6)
    assert row["advantages"] == pytest.approx(((2 * reward - 4) + (2 - 4)) / 2, abs=1e-6)


@pytest.mark.parametrize(("own", "filters"), [("simple", {35, 144}), ("fully_connected", set())])
def test_curiosity_on_a_grid_too_small_for_simple_takes_its_own_encoder_or_else_the_policys(own, filters):
    behavior = BehaviorSpec((SensorSpec((6, 7, 2)),), branches=(3,))
    signals = {"curiosity": {"network_settings": {"vis_encode_type": own}}}

    with built("ppo", behavior, network={"vis_encode_type": "match3"}, reward_signals=signals) as trainer:
        weights = variables(trainer)

    assert {v.shape[3] for name, v in weights.items() if "curiosity" in name and v.ndim == 4} == filters
