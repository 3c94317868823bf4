from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.engine.adam import Adam, minimize
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import placeholder
from mlagents_tf.engine.program import Program
from mlagents_tf.engine.schedules import Schedule
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.formats.saver import read_tensors, write_tensors
from tests.evaluating import evaluate, initialize


@pytest.fixture
def session():
    with closing(GraphSession()) as opened, opened.graph.as_default():
        yield opened


@pytest.mark.parametrize("ahead", [False, True])
def test_what_xla_cannot_compile_runs_on_the_feed_engine_after_one_warning(session, caplog, ahead):
    def through_text(batch):
        return {"y": tf.strings.to_number(tf.strings.as_string(2 * batch["x"]))}

    program = Program(session, through_text, {"x": placeholder("x", None)}, "compiled")
    if ahead:
        program.compile_ahead(program.feed_dict({"x": np.float32([0])}))

    assert [program({"x": np.float32([x])})["y"].item() for x in (1, 4)] == [2, 8]
    assert program.engine == "feed"
    assert caplog.text.count("XLA failed, so training goes on with the slower feed engine") == 1


def test_large_cameras_are_scaled_and_run_a_few_rows_at_a_time(session):
    def describe(batch):
        corner = batch["camera"][:, 0]
        return {"corner": corner, "rows": tf.fill(tf.shape(corner), tf.size(corner))}

    program = Program(session, describe, {"camera": placeholder("camera", None, 2**21)}, "feed")

    results = program.in_chunks({"camera": np.uint8([[0], [51], [102], [153], [255]]).repeat(2**21, axis=1)})

    assert results["corner"] == pytest.approx([0, 0.2, 0.4, 0.6, 1])
    assert results["rows"].max() < 5


@pytest.mark.parametrize("engine", ["feed", "compiled"])
def test_adam_follows_its_formula_and_skips_steps_that_are_not_finite(session, engine):
    parameters = session.parameters
    weight = parameters.root.get("w", (), filled(1))
    adam = Adam(parameters, "a", parameters.weights("w"))
    initialize(session)

    def step(batch):
        # An offset of infinity spoils only the loss, and a root of 0 only the gradient.
        root = tf.sqrt(weight - tf.stop_gradient(weight) + batch["root"])
        return {"finite": minimize([(adam, batch["scale"] * root + batch["offset"])], 0.1)}

    names = ("scale", "root", "offset")
    program = Program(session, step, {name: placeholder(name) for name in names}, engine)
    inputs = [(6, 1, 0), (np.nan, 1, 0), (1, 0, 0), (1, 1, np.inf), (-8, 1, 0)]
    taken = [program({n: np.array(v, np.float32) for n, v in zip(names, each)})["finite"] for each in inputs]

    expected, mean, square = 1.0, 0.0, 0.0
    for count, gradient in enumerate([3, -4], start=1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.1 * np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8)
    assert taken == [True, False, False, False, True]
    assert program.engine == engine
    assert session.read() == pytest.approx(
        {"w": expected, "adam/a/mean/w": mean, "adam/a/square/w": square}
        | {"adam/a/beta1_power": 0.9**3, "adam/a/beta2_power": 0.999**3},
        rel=1e-4,
    )


def test_tensors_of_a_flat_variable_are_written_read_and_saved_by_their_own_names(session, tmp_path):
    session.parameters.get_flat("flat", {"a": (2, 2), "b": (), "c": (3,)})
    session.parameters.root.get("count", (), filled(7, np.int64), "state")
    initialize(session)

    session.write({"flat/c": [5, 6, 7], "flat/a": [[1, 2], [3, 4]]})
    session.write({"flat/b": 9})
    write_tensors(tmp_path / "modèle", session.read())

    parts = {"a": [[1, 2], [3, 4]], "b": 9, "c": [5, 6, 7]}
    expected = {f"flat/{name}": np.float32(value) for name, value in parts.items()} | {"count": 7}
    for tensors in (session.read(), read_tensors(tmp_path / "modèle")):
        assert tensors.keys() == expected.keys()
        for name, value in expected.items():
            np.testing.assert_array_equal(tensors[name], np.asarray(value), strict=True)


def test_a_linear_schedule_stops_at_its_final_value():
    schedule = Schedule(None, None, initial=0.5, final=0.1, steps=100)

    assert evaluate(schedule, step=[0, 25, 100, 900]) == pytest.approx([0.5, 0.4, 0.1, 0.1])
