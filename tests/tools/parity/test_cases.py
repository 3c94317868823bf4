import dataclasses
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.config.load import load_config
from mlagents_tf.tools.parity.cases import differences, read_case, read_datasets
from mlagents_tf.tools.parity.replay import replay
from tests.marks import slow_among

CASES = Path(__file__).parent / "cases"
NAMES = sorted(folder.name for folder in CASES.iterdir() if folder.is_dir())
ALWAYS_COMPILED = {"sac-continuous"}


def mismatches(case, engine="feed"):
    found = differences(replay(case, engine), read_datasets(case.folder / "expected.h5"))
    return {name: excess for name, excess in found if excess > 1}


def overridden(name, override):
    settings = load_config(CASES / name / "config.yaml", overrides=[override]).for_behavior("Case")
    return dataclasses.replace(read_case(CASES / name), settings=settings)


def with_stored_memories(case):
    stored = {
        name.replace("memory_before_zeroing", "batch/memory"): memory
        for name, memory in case.inputs.items()
        if name.endswith("memory_before_zeroing")
    }
    assert stored and all(memory.any() for memory in stored.values())
    return dataclasses.replace(case, inputs=case.inputs | stored)


def test_no_case_is_missing():
    assert len(NAMES) == 21


@pytest.mark.parametrize("name", NAMES)
def test_a_replay_matches_the_recording(name):
    assert mismatches(read_case(CASES / name)) == {}


@pytest.mark.parametrize("name", slow_among(NAMES, lambda name: name not in ALWAYS_COMPILED))
def test_so_does_one_on_the_compiled_engine(name, caplog):
    assert mismatches(read_case(CASES / name), "compiled") == {}
    assert "XLA failed" not in caplog.text


@pytest.mark.parametrize("name", ["ppo-lstm-zero-memory", "sac-lstm-zero-memory"])
@pytest.mark.slow
def test_initial_state_zero_ignores_the_stored_memory(name):
    case = overridden(name, "network_settings.memory.initial_state=zero")

    assert mismatches(with_stored_memories(case)) == {}


def test_initial_state_policy_reads_the_stored_memory():
    case = with_stored_memories(read_case(CASES / "ppo-lstm-zero-memory"))

    assert "update/0/losses/policy" in mismatches(case)


def test_a_correction_departs_from_the_recording_only_once_it_applies():
    failed = mismatches(overridden("sac-continuous", "corrections.single_entropy_target=true"))

    assert "update/0/losses/entropy_coef" in failed
    assert not [name for name in failed if name.startswith(("act/", "trajectory/0", "update/0/stats/"))]


@pytest.mark.parametrize(
    ("name", "result", "excess"),
    [
        ("act/entropy", [3.0, 1.0001], 0.5),  # 1e-4 off, where 1e-4 * (1 + 1) is allowed
        ("variables/bias", [3.0, 1.0001], 5),
        ("act/entropy", [3.0, np.nan], np.inf),
        ("act/entropy", [[3.0, 1.0]], np.inf),
        ("act/entropy", None, np.inf),
    ],
)
def test_a_difference_is_measured_in_tolerances(name, result, excess):
    results = {"ignored": np.zeros(1)} | ({} if result is None else {name: np.array(result)})

    assert differences(results, {name: np.array([3.0, 1.0])}) == [(name, pytest.approx(excess))]


def test_a_case_uses_its_own_demonstration_from_any_working_folder(monkeypatch):
    monkeypatch.chdir(CASES / "ppo-cloning")

    gail = read_case(Path("../ppo-gail")).settings.reward_signals["gail"]
    cloning = read_case(Path("../sac-cloning")).settings.behavioral_cloning

    assert (CASES / "ppo-gail/expert.demo").samefile(gail.demo_path)
    assert (CASES / "sac-cloning/expert.demo").samefile(cloning.demo_path)
