"""Unity packages 3.0 to 4.0.0 declare uncompressed images channels first, and send them channels last."""

from pathlib import Path

import numpy as np
import pytest

from mlagents_tf.core.types import pixels
from tests.envs.unity import grid, wire
from tests.envs.unity.players import make_player

IMAGE = np.arange(24.0).reshape(3, 4, 2)
SHAPE_ONLY, CHANNELS_FIRST = IMAGE.reshape(2, 3, 4), IMAGE.transpose(2, 0, 1)


def connect(editor, sent, **settings):
    agents = {"B": [wire.agent(1, wire.float_observation(sent))]}
    environment, _ = editor(wire.step(agents, [wire.brain("B", 1)]), **settings)
    return environment, environment.reset().steps["B"].cameras[0][0]


@pytest.mark.parametrize(
    ("package", "sent"),
    [
        ("2.3.0-exp.3", IMAGE),
        ("3.0.0-exp.1", SHAPE_ONLY),
        ("3.0.0", SHAPE_ONLY),
        ("4.0.0", SHAPE_ONLY),
        ("4.0.1", CHANNELS_FIRST),
        ("4.1.0", CHANNELS_FIRST),
    ],
)
def test_an_image_is_read_as_its_package_sends_it(editor, package, sent):
    environment, image = connect(editor, sent, package=package)

    assert image.tolist() == IMAGE.tolist()
    assert environment.player.misdeclares_image_order == (sent is SHAPE_ONLY)
    assert environment.specs["B"].declared_order == (sent is CHANNELS_FIRST)
    assert environment.specs["B"].sensors[0].uncompressed


def test_a_setting_keeps_the_declared_order(editor):
    environment, image = connect(editor, SHAPE_ONLY, package="3.0.0", uncompressed_order="declared")

    assert image.tolist() == SHAPE_ONLY.transpose(1, 2, 0).tolist()
    assert environment.player.misdeclares_image_order
    assert environment.specs["B"].declared_order


@pytest.mark.parametrize(
    ("package", "order", "is_true"),
    [("3.0.0", "auto", True), ("3.0.0", "declared", False), ("4.1.0", "declared", True)],
)
def test_our_player_sends_what_its_package_would(tmp_path, monkeypatch, launch, package, order, is_true):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    switches = "--package-version", package, "--protocol", "1.0.0"  # It cannot compress four channels.
    build = make_player(tmp_path, f"gym:{grid.__name__}:Grid-v0", *switches)

    (steps,) = launch(build, uncompressed_order=order).reset().steps.values()

    assert np.array_equal(steps.cameras[0][0], pixels(grid.IMAGE)) == is_true
