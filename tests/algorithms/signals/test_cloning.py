import numpy as np
import pytest

from mlagents_tf.algorithms.signals.cloning import LOSS_TAG
from mlagents_tf.core.errors import InputError
from tests.algorithms.rig import DISCRETE, built, changed, make_constant, variables, weights_of


def clone(trainer, step=0):
    return trainer.optimizer.cloning.update(step, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("settings", "memory", "updates"),
    [
        ({}, None, 3 * 4),  # Three epochs, though PPO's own num_epoch is 5.
        ({"num_epoch": 1, "batch_size": 100}, None, 1),
        ({"num_epoch": 1, "samples_per_update": 20}, None, 2),
        ({"num_epoch": 1, "samples_per_update": 7}, None, 4),  # A limit that rounds to 0 is none.
        ({"num_epoch": 1, "samples_per_update": 7}, {}, 0),  # 7 // 2 sequences // 4 steps
    ],
)
def test_a_round_has_the_legacy_trainers_number_of_updates(record, caplog, settings, memory, updates):
    cloning = {"demo_path": record(37), **settings}
    with built(
        "ppo", DISCRETE, memory=memory, hyperparameters={"num_epoch": 5}, behavioral_cloning=cloning
    ) as trainer:
        assert len(clone(trainer)) == updates

    assert ("nothing will be cloned" in caplog.text) == (updates == 0)


@pytest.mark.parametrize(
    ("switch_on", "loss"),
    [([], -np.log(1 / 6 * 1 / 4) / 5), (["branchwise_cloning"], -np.log(1 / 3 * 1 / 2))],
)
def test_branchwise_cloning_is_each_branchs_cross_entropy(record, switch_on, loss):
    with built("ppo", DISCRETE, behavioral_cloning={"demo_path": record(9)}, switch_on=switch_on) as trainer:
        make_constant(trainer, {})

        assert clone(trainer)[0][LOSS_TAG] == pytest.approx(loss, abs=1e-5)


def test_cloning_moves_only_the_policy_at_a_rate_that_fades_out_for_good(record):
    cloning = {"demo_path": record(9), "steps": 100, "strength": 0.5}
    with built(
        "ppo", DISCRETE, hyperparameters={"learning_rate": 0.01}, behavioral_cloning=cloning
    ) as trainer:
        start, weights = variables(trainer), set(weights_of(trainer))

        rates = [clone(trainer, step)[0]["rates/cloning"] for step in (25, 100)]
        faded = variables(trainer)

        assert clone(trainer, 101) == [{LOSS_TAG: 0}]
        assert not changed(faded, variables(trainer))
    assert rates == pytest.approx([0.01 * 0.5 * 0.75, 0])
    assert changed(start, faded) & weights == {name for name in weights if name.startswith("policy/")}


def test_a_demonstration_without_a_step_is_refused_by_name(record):
    with pytest.raises(InputError, match=r"expert\.demo holds no step"):
        built("ppo", DISCRETE, behavioral_cloning={"demo_path": record(1)})
