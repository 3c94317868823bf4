"""Combinations that `record.py` had 0.15.1 and 0.23.0 compute."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from mlagents_tf.algorithms.sac.trainer import SACTrainer
from mlagents_tf.config.load import load_config
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.tools.parity.cases import differences, read_case, read_datasets
from mlagents_tf.tools.parity.replay import replay

CASES = sorted(Path(__file__).with_name("cases").iterdir())
WHOLE = [case for case in CASES if (case / "expected.h5").exists()]


def make_trainer(folder):
    described = json.loads((folder / "behavior.json").read_text())
    shapes = [
        *(tuple(each.values()) for each in described["cameras"]),
        (described["vector_observation_size"],),
    ]
    sizes = tuple(described["action_sizes"])
    actions = (sizes[0], ()) if described["action_type"] == "continuous" else (0, sizes)
    settings = load_config(folder / "config.yaml").for_behavior("Case")
    trainer_class = PPOTrainer if settings.trainer_type == "ppo" else SACTrainer
    return trainer_class(BehaviorSpec(tuple(map(SensorSpec, shapes)), *actions), settings, 0, "feed")


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_variables_have_the_official_names_types_shapes_and_constants(folder):
    with closing(make_trainer(folder)) as trainer:
        values = {
            name: v for name, v in trainer.checkpoint_tensors().items() if not name.startswith("mlagents_tf/")
        }
    layout = {name: [v.dtype.name, list(v.shape) or round(float(v), 6)] for name, v in values.items()}
    assert layout == json.loads((folder / "variables.json").read_text())


@pytest.mark.parametrize("folder", WHOLE, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_updates_match_the_official_ones(folder):
    found = differences(replay(read_case(folder), "feed"), read_datasets(folder / "expected.h5"))
    assert len(found) > 50
    assert [each for each in found if each.excess > 1] == []
