import numpy as np
import pytest

from mlagents_tf.algorithms.restoring import restore_parameters
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.run.behaviors.statistics import episode_lengths
from tests.algorithms.rig import (
    HYBRID,
    built,
    changed,
    make_settings,
    mini_batch,
    play,
    variables,
    weights_of,
    write,
)


@pytest.mark.parametrize("kind", ["ppo", "sac"])
@pytest.mark.slow
def test_hybrid_actions_with_rnd_train_every_weight_but_the_random_target(kind):
    sizes = {"buffer_size": 10} if kind == "ppo" else {}
    signals = {"extrinsic": {}, "rnd": {"encoding_size": 4}}
    with built(kind, HYBRID, numerics="corrected", hyperparameters=sizes, reward_signals=signals) as trainer:
        play(trainer, [7, 5])
        before, weights = variables(trainer), set(weights_of(trainer))

        tags = {tag for results in trainer.update() for tag in results}

        fixed = weights - changed(before, variables(trainer))
    assert {"Losses/Policy Loss", "Losses/RND Loss"} <= tags
    assert fixed == {
        f"rnd/target/main_graph_0/hidden_{i}/{part}" for i in (0, 1) for part in ("kernel", "bias")
    }


def test_stable_normalizer_mends_what_legacy_arithmetic_reports():
    rows = np.random.default_rng(0).uniform(1799.9, 1800.1, (20, 64, 3)).astype(np.float32)

    def deviation(trainer, batch):
        write(trainer, start)
        trainer.optimizer.observe(Trajectories({"obs_0": batch}, np.array([64]), *[None] * 6))
        return np.sqrt((variables(trainer)["running_variance"] - 1) / 64)

    with built("ppo", network={"normalize": True}, switch_on=["stable_normalizer"]) as trainer:
        start = variables(trainer)
        for batch in rows:
            assert deviation(trainer, batch) == pytest.approx(batch.std(axis=0, dtype=float), rel=1e-4)
    with built("ppo", network={"normalize": True}) as trainer, np.errstate(invalid="ignore"):
        with pytest.raises(DivergedError, match="stable_normalizer"):
            for batch in rows:
                deviation(trainer, batch)
        assert not changed(start, variables(trainer))


@pytest.mark.parametrize(
    ("switch_on", "horizon", "reported"), [([], 64, 689), ([], 10, 630), (["count_every_step"], 10, 700)]
)
def test_count_every_step_reports_an_episodes_real_length(switch_on, horizon, reported):
    settings = make_settings("ppo", time_horizon=horizon, switch_on=switch_on)

    assert episode_lengths(np.array([700]), settings).tolist() == [reported]


@pytest.mark.parametrize(("switch_on", "rate", "rewards"), [([], 0.003, 0), (["resume_from_config"], 0.5, 1)])
def test_resume_from_config_keeps_the_configs_rate_and_the_curiosity_reward(switch_on, rate, rewards):
    constant = {"learning_rate": 0.5, "learning_rate_schedule": "constant"}
    with built(
        "ppo", hyperparameters=constant, reward_signals={"curiosity": {}}, switch_on=switch_on
    ) as trainer:
        legacy = {
            name: each for name, each in variables(trainer).items() if not name.startswith("mlagents_tf/")
        }

        restore_parameters(trainer.optimizer, legacy | {"optimizer/Variable": np.float32(0.003)}, "model")

        restored = variables(trainer)
    assert restored["optimizer/Variable"] == pytest.approx(rate)
    assert restored["mlagents_tf/curiosity_updated"] == rewards


@pytest.mark.slow
def test_mini_batches_in_one_compiled_call_update_as_they_do_one_by_one():
    with built("ppo", HYBRID, engine="compiled", memory={"burn_in": 2}) as trainer:
        play(trainer, [9, 6, 3])
        optimizer, start = trainer.optimizer, variables(trainer)
        whole = mini_batch(trainer, range(6))

        together = optimizer.update_each(whole, 0, 3), variables(trainer)
        write(trainer, start)
        parts = [{name: np.split(column, 3)[index] for name, column in whole.items()} for index in range(3)]
        apart = [optimizer.update(part) for part in parts], variables(trainer)

        assert optimizer.program.engine == "compiled" and optimizer.program.capacity > 3
    assert len({float(results["Losses/Value Loss"]) for results in together[0]}) == 3
    np.testing.assert_equal(together, apart)


def initial_weights(kind, *switch_on, **settings):
    with built(kind, HYBRID, switch_on=switch_on, **settings) as trainer:
        return variables(trainer)


@pytest.mark.parametrize(("kind", "heads"), [("ppo", 1), ("sac", 4)])
def test_small_critic_start_shrinks_the_critics_last_layers_and_nothing_else(kind, heads):
    memory = {"memory_size": 64}

    legacy, small = (
        initial_weights(kind, memory=memory),
        initial_weights(kind, "small_critic_start", memory=memory),
    )

    assert len(changed(legacy, small)) == heads  # SAC's are the value's, its target's, Q1's and Q2's.
    assert all(small[name].std() < legacy[name].std() / 5 for name in changed(legacy, small))


@pytest.mark.parametrize(
    ("kind", "settings", "heads"),
    [
        ("ppo", {"memory": {}}, 2),
        ("ppo", {"network": {"normalize": True}}, 0),
        ("sac", {"memory": {}}, 0),
    ],
)
def test_full_logits_start_enlarges_ppos_logits_where_their_inputs_are_bounded(kind, settings, heads):
    legacy, full = initial_weights(kind, **settings), initial_weights(kind, "full_logits_start", **settings)

    assert changed(legacy, full) == set(["policy/dense/kernel", "policy/dense_1/kernel"][:heads])
    for name in changed(legacy, full):
        np.testing.assert_allclose(full[name], 10 * legacy[name], rtol=1e-5)
