from itertools import combinations

import pytest

import mlagents_tf
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.numerics import SWITCHES
from mlagents_tf.tools.explain.differences import Sides

MEMORY = {"network_settings": {"memory": {"memory_size": 8, "sequence_length": 4}}}
LEGACY, TORCH = ["numerics=legacy"], ["numerics=torch"]
FLAT_SAC = {"default": {"trainer": "sac", "train_interval": 2, "normalize": True}}


def sides(document, baseline=LEGACY, candidate=TORCH, task="reach"):
    ((name, spec),) = mlagents_tf.make_env(f"task:{task}").specs.items()
    return Sides(
        lambda flags: config_from_mapping(document, overrides=flags), (baseline, candidate), name, spec
    )


def nested(trainer="ppo", **more):
    return {"default_settings": {"trainer_type": trainer, **more}}


def test_only_what_can_act_on_the_config_and_scene_is_listed():
    plain, recurrent, sac = (
        set(each.differences)
        for each in (sides(nested()), sides(nested(**MEMORY), task="recall"), sides(nested("sac")))
    )
    assert {"clip_each_action", "clip_around_old_value", "family"} <= plain
    assert not plain & {"store_input_memory", "single_masking", "copy_target_at_start", "gail_stops_at_done"}
    assert {"store_input_memory", "own_previous_action", "initial_state"} <= recurrent
    assert "clip_each_action" not in recurrent  # It has one branch.
    assert {"copy_target_at_start", "single_entropy_target"} <= sac and "clip_around_old_value" not in sac


@pytest.mark.parametrize(
    "document, task",
    [
        (nested(), "reach"),
        (nested(**MEMORY), "recall"),
        (nested("sac", **MEMORY), "recall-continuous"),
        (nested(reward_signals={"extrinsic": {}, "curiosity": {}}), "look"),
        (FLAT_SAC, "reach"),
    ],
)
@pytest.mark.parametrize("pair", [*combinations(("legacy", "torch", "corrected"), 2), ("torch", "legacy")])
def test_each_difference_flips_by_itself_and_all_lead_to_the_candidate(document, task, pair):
    baseline, candidate = ([f"numerics={name}"] for name in pair)
    whole = sides(document, baseline, candidate, task)
    for name in whole.differences:
        one = sides(document, baseline, [*baseline, *whole.flags({name})], task)
        # A switch of the critic's stored memory does nothing until one is stored.
        expected = set() if name.endswith("_critic_memory") else {name}
        assert expected <= set(one.differences) <= {name, *whole.needs.get(name, ())}
    assert not sides(document, [*baseline, *whole.flags(set(whole.differences))], candidate, task).differences


def test_settings_are_differences_and_a_block_that_one_side_lacks_is_one():
    candidate = ["learning_rate=0.1", "reward_signals.curiosity.strength=0.5", "summary_freq=7"]
    both = sides(nested(), ["max_steps=500000"], candidate)

    assert set(both.differences) == {"learning_rate", "reward_signals.curiosity"}
    assert both.flags({"learning_rate"}) == ["hyperparameters.learning_rate=0.1"]
    signals = both.settings(both.flags({"reward_signals.curiosity"})).reward_signals
    assert signals["curiosity"].strength == 0.5
    back = sides(nested(), candidate, ["max_steps=500000"])
    assert set(back.settings([*candidate, *back.flags({"reward_signals.curiosity"})]).reward_signals) == {
        "extrinsic"
    }


def test_every_switch_names_traits_that_exist():
    known = {"ppo", "sac", "poca", "never", "continuous", "discrete", "dimensions", "branches", "parts"}
    known |= {"constant_schedule", "shared_critic", "normalize", "memory", "critic_memory", "burn_in"}
    known |= {"burn_in_ratio", "signal", "signals", "vail", "cloning", "gail", "rnd", "curiosity"}
    assert {
        word for about in SWITCHES.values() for word in about["acts_on"].replace("|", " ").split()
    } == known
