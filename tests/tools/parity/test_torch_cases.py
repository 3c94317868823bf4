import dataclasses
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.tools.parity.cases import read_case, read_datasets
from mlagents_tf.tools.parity.replay import replay
from tests.marks import slow_among
from tests.tools.parity.test_cases import mismatches

CASES = Path(__file__).parent / "torch-cases"
NAMES = sorted(folder.name for folder in CASES.iterdir() if folder.is_dir())


def mended(name, switch):
    case = read_case(CASES / name)
    return dataclasses.replace(case, settings=dataclasses.replace(case.settings, corrections={switch: True}))


def test_no_case_is_missing():
    assert len(NAMES) == 23


@pytest.mark.parametrize("name", slow_among(NAMES, NAMES[1::2].__contains__))
def test_a_replay_matches_the_recording(name):
    assert mismatches(read_case(CASES / name)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_so_does_one_on_the_compiled_engine(name, caplog):
    assert mismatches(read_case(CASES / name), "compiled") == {}
    assert "XLA failed" not in caplog.text


@pytest.mark.parametrize(
    ("name", "switch", "changed", "unchanged"),
    [
        ("ppo-lstm", "own_critic_memory", "/values/extrinsic", "trajectory/0/"),
        ("ppo-shared-critic", "single_normalizer_update", "normalization_steps", "act/"),
        (
            "sac-lstm",
            "mask_q_and_value_losses",
            "update/0/stats/Losses/Q1 Loss",
            "update/0/stats/Losses/Policy",
        ),
        ("sac-hybrid", "consistent_hybrid_losses", "update/0/stats/Losses/Value", "update/0/stats/Losses/Q1"),
        (
            "ppo-gail",
            "full_gradient_penalty",
            "update/0/stats/Policy/GAIL Grad Mag",
            "update/0/stats/Losses/",
        ),
    ],
)
@pytest.mark.slow
def test_a_correction_departs_from_the_recording_only_where_it_applies(name, switch, changed, unchanged):
    failed = mismatches(mended(name, switch))

    assert [each for each in failed if changed in each]
    assert not [each for each in failed if each.startswith(unchanged)]


def test_with_t9_mended_the_deterministic_action_is_the_tanh_of_the_official_one():
    name = "act/deterministic_continuous_action"
    official = read_datasets(CASES / "sac-continuous/expected.h5")[name]

    result = replay(mended("sac-continuous", "squash_deterministic_action"), "feed")

    assert result[name] == pytest.approx(np.tanh(official), abs=1e-5)
