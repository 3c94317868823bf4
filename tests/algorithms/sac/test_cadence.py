import numpy as np
import pytest

from mlagents_tf.algorithms.sac.cadence import Cadence
from mlagents_tf.config.schema import SACSettings
from tests.algorithms.rig import built, intercept_updates, play


def updates_per_step(cadence, horizon=64, agents=1, steps=700, switch_on=()):
    """For each step of a scene in which every agent plays one episode."""
    counts = []
    hyperparameters = {"batch_size": 16, "buffer_size": 10_000, **cadence}
    with built("sac", hyperparameters=hyperparameters, time_horizon=horizon, switch_on=switch_on) as trainer:
        intercept_updates(trainer)
        play(trainer, [steps], agents=agents, after_each_step=lambda n: counts.append(len(trainer.update(n))))
    return np.array(counts)


@pytest.mark.parametrize(
    ("horizon", "interval", "measured_in_0_15"), [(64, 1, 637), (64, 4, 637), (64, 5, 125), (10, 5, 681)]
)
def test_legacy_updates_while_its_step_count_rests_on_a_multiple(horizon, interval, measured_in_0_15):
    assert updates_per_step({"train_interval": interval}, horizon).sum() == measured_in_0_15


@pytest.mark.parametrize("agents", [1, 12])
def test_even_updates_come_once_per_interval_of_the_scene_however_many_agents(agents):
    cadence = {"train_interval": 5, "num_update": 2}

    counts = updates_per_step(cadence, agents=agents, steps=164, switch_on=["even_updates"])

    assert counts.tolist() == [0] * 64 + [0, 0, 0, 0, 2] * 20 + [0]


def test_even_updates_spread_steps_per_update_without_adding_any():
    bursts, even = (
        updates_per_step({"steps_per_update": 3}, agents=6, steps=192, switch_on=switch_on)
        for switch_on in ([], ["even_updates"])
    )

    assert {int(step): bursts[step] for step in np.flatnonzero(bursts)} == {64: 127, 128: 128, 192: 128}
    assert even.tolist() == [0] * 64 + [127] + [2] * 128


@pytest.mark.parametrize(("period", "signal_period", "start"), [(1, 1, 0), (0.25, 7, 30), (12.5, 3, 100)])
def test_from_0_16_updates_go_on_while_the_steps_per_update_are_too_many(period, signal_period, start):
    settings = SACSettings(
        steps_per_update=period, reward_signal_steps_per_update=signal_period, buffer_init_steps=start
    )
    cadence, counts = Cadence(settings, even=False), [1, 1]
    for step in np.cumsum(np.random.default_rng(0).integers(0, 20, 60)).tolist():
        due = [0, 0]
        for index, each in enumerate((period, signal_period)):
            while (step - start) / counts[index] > each:
                counts[index] += 1
                due[index] += 1

        assert list(cadence.take_due(step, 5) or (0, 0)) == due
    assert min(counts) > 20


@pytest.mark.parametrize(("period", "owed"), [(10, 3), (2, 14)])
def test_a_resumed_cadence_owes_nothing_for_earlier_steps_even_at_a_new_rate(period, owed):
    first = Cadence(SACSettings(steps_per_update=10), even=False)
    first.take_due(1000, 0)
    resumed = Cadence(SACSettings(steps_per_update=period), even=False)

    resumed.load_state(first.state(), 1000)

    assert resumed.take_due(1028, 0).updates == owed
