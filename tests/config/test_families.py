"""Choosing between the two builds' networks, and the defaults that come with each."""

import dataclasses
import logging

import pytest

from mlagents_tf.config.dump import dump_config
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.config.numerics import CORRECTIONS
from mlagents_tf.core.errors import ConfigError

SHARED = {"hyperparameters": {"shared_critic": True}}
POCA = {"trainer_type": "poca"}
SIGNALS = {
    "curiosity": None,
    "gail": {"demo_path": "a", "encoding_size": 32},
    "rnd": {"network_settings": {"num_layers": 3}},
}


def config(section, *overrides, **document):
    return config_from_mapping({"behaviors": {"A": section}, **document}, overrides=overrides)


def widths(settings):
    return [signal.network_settings.hidden_units for signal in settings.reward_signals.values()]


@pytest.mark.parametrize(
    ("section", "numerics", "family", "line"),
    [
        ({}, "0.23", "tensorflow", None),
        ({"numerics": "torch", **POCA}, "torch", "torch", None),
        ({"numerics": "corrected"}, "corrected", "tensorflow", None),
        (POCA, "torch", "torch", "`numerics: torch`, because config: behaviors.A.trainer_type is poca"),
        (SHARED, "torch", "torch", "shared_critic is true"),
        ({"trainer_type": "sac", "family": "torch"}, "torch", "torch", "family is torch"),
        ({"numerics": "corrected", **POCA}, "corrected", "torch", "`family: torch`, because"),
        ({"numerics": "corrected", **SHARED}, "corrected", "torch", "`family: torch`, because"),
        ({"numerics": "legacy", **SHARED}, "0.23", "tensorflow", "shared_critic: has no effect"),
        ({"numerics": "corrected", "family": "tensorflow", **SHARED}, "corrected", "tensorflow", "no effect"),
    ],
)
def test_what_a_section_selects(section, numerics, family, line, caplog):
    caplog.set_level(logging.INFO, "mlagents_tf")
    loaded = config(section)
    settings = loaded.for_behavior("A")

    assert (settings.numerics, settings.switches.family) == (numerics, family)
    assert [line in message for message in caplog.messages] == ([True] if line else [])
    assert config_from_mapping(dump_config(loaded)).for_behavior("A") == settings


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"numerics": "legacy", **POCA}, "trainer_type: poca needs .* Set `numerics: torch`"),
        ({"numerics": "corrected", "family": "tensorflow", **POCA}, "Set `family: torch`"),
        ({"family": "jax"}, "family: 'jax' should be"),
        ({"network_settings": {"hidden_units": 30}, **POCA}, "hidden_units: is 30.* such as 32"),
        ({**SHARED, **POCA}, "shared_critic: is not a setting of poca"),
    ],
)
def test_combinations_that_cannot_work(section, message):
    with pytest.raises(ConfigError, match=message):
        config(section).for_behavior("A")


def test_a_flag_for_numerics_beats_a_recorded_family(caplog):
    recorded = {"numerics": "corrected", "family": "torch"}

    assert config(recorded, "numerics=legacy").for_behavior("A").switches.family == "tensorflow"
    assert "family: has no effect with --set numerics=legacy" in caplog.text
    assert config(recorded, "numerics=corrected").for_behavior("A").switches.family == "torch"


def test_poca_does_not_inherit_a_shared_critic():
    assert not config(POCA, default_settings=SHARED).for_behavior("A").hyperparameters.shared_critic


@pytest.mark.parametrize("overrides", [["numerics=torch"], ["numerics=corrected", "family=torch"]])
def test_absent_keys_take_the_defaults_of_1_1_0(overrides):
    old = {"trainer": "sac", "self_play": {"save_steps": 10}, "reward_signals": SIGNALS}
    flat = config_from_mapping({"A": old}, overrides=overrides).for_behavior("A")

    assert widths(config({"reward_signals": SIGNALS}, *overrides).for_behavior("A")) == [128, 32, 128]
    assert widths(flat) == [128, 32, 128]
    assert (flat.hyperparameters.steps_per_update, flat.hyperparameters.train_interval) == (1, None)
    assert (flat.self_play.rules, flat.self_play.swap_steps, flat.self_play.team_change) == ("0.16", 2000, 50)


@pytest.mark.parametrize(
    ("overrides", "kept"),
    [([], set()), (["family=torch"], {"T6", "T7"}), (["family=torch", "corrections.T6=true"], {"T7"})],
)
def test_corrected_keeps_only_the_defects_whose_mending_slows_learning(overrides, kept):
    switches = config({}, "numerics=corrected", *overrides).for_behavior("A").switches

    assert {about["defect"] for name, about in CORRECTIONS.items() if not getattr(switches, name)} == kept


def test_1_1_0_settles_schedules_and_widths_in_default_settings():
    """The expected values are what its loader gives."""
    defaults = {"reward_signals": {"curiosity": {}, "rnd": {"encoding_size": 16}}}
    section = {
        "hyperparameters": {"learning_rate_schedule": "constant"},
        "reward_signals": {
            "curiosity": {"encoding_size": 32},
            "rnd": {"network_settings": {"num_layers": 3}},
        },
    }
    torch, legacy = (
        config(section, f"numerics={numerics}", default_settings=defaults).for_behavior("A")
        for numerics in ("torch", "legacy")
    )

    assert (torch.hyperparameters.beta_schedule, widths(torch)) == ("linear", [128, 16])
    assert (legacy.hyperparameters.beta_schedule, widths(legacy)) == ("constant", [32, 128])


@pytest.mark.parametrize(
    "sign",
    [
        {"framework": "pytorch"},
        {"hyperparameters": {"beta_schedule": "constant", "epsilon_schedule": "constant"}},
        {"network_settings": {"goal_conditioning_type": "hyper"}},
    ],
)
def test_a_config_for_the_pytorch_build_stays_legacy_and_gets_one_line(sign, caplog):
    section = {"reward_signals": SIGNALS, **sign}
    settings = config(section).for_behavior("A")
    config(section, "numerics=legacy").for_behavior("A")

    assert (settings.numerics, widths(settings)) == ("0.23", [64, 32, 128])
    (line,) = caplog.messages
    assert "Set `numerics: torch`" in line
    assert line.endswith("By default, curiosity is 64 wide here and 128 there.")


def test_a_run_settles_a_family_without_changing_the_callers_config():
    given = config({"reward_signals": SIGNALS})
    run = given.for_run()
    run.use_family("A", "torch", "it has a buffer sensor")

    assert (run.for_behavior("A").numerics, widths(run.for_behavior("A"))) == ("torch", [128, 32, 128])
    assert given.for_behavior("A").numerics == "0.23"
    with pytest.raises(ConfigError, match=r"because it is old\. But it has a buffer sensor"):
        run.use_family("A", "tensorflow", "it is old")


@pytest.mark.parametrize(("numerics", "family"), [("legacy", "torch"), ("torch", "tensorflow")])
def test_another_family_changes_only_the_layout(numerics, family):
    usual, crossed = (
        dataclasses.asdict(config({"numerics": numerics, **more}).for_behavior("A").switches)
        for more in ({}, {"family": family})
    )

    assert {name for name in usual if usual[name] != crossed[name]} == {"family", "release"}
