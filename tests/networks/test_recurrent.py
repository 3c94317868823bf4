from contextlib import closing

import numpy as np
import pytest
import tensorflow as tf

from mlagents_tf.engine.inputs import placeholder
from mlagents_tf.engine.program import Program
from mlagents_tf.engine.scans import _scan
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.families.tensorflow import TensorFlowFamily
from mlagents_tf.networks.recurrent import make_cell, memories_before, memory_after, run_together
from tests.evaluating import evaluate

SEQUENCES, LENGTH, WIDTH = 3, 4, 2


def step_by_step(cell, x, memory):
    outputs, memories = [], []
    for step in range(LENGTH):
        output, memory = cell.step(x[step::LENGTH], memory)
        outputs.append(output)
        memories.append(memory)
    return [tf.reshape(tf.stack(each, axis=1), [SEQUENCES * LENGTH, -1]) for each in (outputs, memories)]


@pytest.mark.parametrize("engine", ["feed", "compiled"])
@pytest.mark.parametrize(("kind", "size", "output_size"), [("lstm", 6, 3), ("gru", 5, 5)])
def test_the_written_backward_pass_equals_automatic_differentiation(kind, size, output_size, engine):
    rng = np.random.default_rng(0)
    shapes = {"x": (SEQUENCES * LENGTH, WIDTH), "memory": (SEQUENCES, size)}
    shapes["weighting"] = (SEQUENCES * LENGTH, output_size + size)
    inputs = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    with (
        closing(GraphSession(initializers=TensorFlowFamily.initializers)) as session,
        session.graph.as_default(),
    ):
        cell = make_cell(session.parameters.root, kind, WIDTH, size)
        weights = session.parameters.variables
        session.write({name: rng.normal(0, 0.7, weight.shape) for name, weight in weights.items()})
        placeholders = {name: placeholder(name, None, shape[1]) for name, shape in shapes.items()}

        def run(unroll, engine):
            def function(batch):
                outputs, memories = unroll(batch["x"], batch["memory"])
                sources = {"x": batch["x"], "initial": batch["memory"], **weights}
                loss = tf.concat([outputs, memories], axis=1) * batch["weighting"]
                slopes = tf.gradients(loss, list(sources.values()))
                return {"outputs": outputs, "memories": memories, **dict(zip(sources, slopes))}

            program = Program(session, function, placeholders, engine)
            results = program(inputs)
            assert program.engine == engine
            return results

        written = run(lambda x, memory: cell(x, memory, LENGTH), engine)
        automatic = run(lambda x, memory: step_by_step(cell, x, memory), "feed")

    assert cell.output_size == output_size
    for name, expected in automatic.items():
        assert np.abs(expected).max() > 0.1
        np.testing.assert_allclose(written[name], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_cells_that_share_a_loop_keep_their_own_weights_inputs_and_memories(kind):
    rng, widths, size = np.random.default_rng(0), (2, 3, 4), 6
    with (
        closing(GraphSession(initializers=TensorFlowFamily.initializers)) as session,
        session.graph.as_default(),
    ):
        cells = [make_cell(session.parameters.root / f"cell_{width}", kind, width, size) for width in widths]
        weights = session.parameters.variables
        session.write({name: rng.normal(0, 0.7, weight.shape) for name, weight in weights.items()})
        xs = [tf.constant(rng.standard_normal((SEQUENCES * LENGTH, width), np.float32)) for width in widths]
        memories = [tf.constant(rng.standard_normal((SEQUENCES, size), np.float32)) for _ in widths]

        def with_slopes(unrolled):
            joined = tf.concat([part for each in unrolled for part in each], axis=1)
            loss = joined * np.linspace(-1, 1, joined.shape[1], dtype=np.float32)
            return session.tf_session.run([joined, *tf.gradients(loss, [*xs, *memories, *weights.values()])])

        together = with_slopes(run_together(cells, xs, memories, LENGTH))
        apart = with_slopes([step_by_step(*each) for each in zip(cells, xs, memories)])

    for actual, expected in zip(together, apart, strict=True):
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("sequences", "length"), [(1, 3), (2, 4), (3, 1)])
def test_a_compiled_scan_of_any_length_takes_each_step_once(sequences, length):
    """Its loop takes two steps a turn, so a length may leave a spare step, or need only one turn."""

    def sums(batch):
        steps = tf.reshape(batch["x"], [-1, sequences, 1])
        return {
            reverse: _scan(lambda total, step: (total[0] + step[0],), (steps,), (0 * steps[0],), reverse)[0]
            for reverse in (False, True)
        }

    x = 2 ** np.arange(length * sequences, dtype=np.float32).reshape(length, sequences)
    with (
        closing(GraphSession(initializers=TensorFlowFamily.initializers)) as session,
        session.graph.as_default(),
    ):
        program = Program(session, sums, {"x": placeholder("x", None, sequences)}, "compiled")
        results = program({"x": x})

    assert program.engine == "compiled"
    assert results[False][..., 0].tolist() == x.cumsum(axis=0).tolist()
    assert results[True][..., 0].tolist() == x[::-1].cumsum(axis=0)[::-1].tolist()


def test_memories_are_picked_from_each_sequences_own_history():
    def pick(initial, memories, steps):
        return memories_before(initial, memories, 2), memory_after(initial, memories, 2, steps)

    before, after = evaluate(
        pick, initial=[[10], [20]], memories=[[11], [12], [21], [22]], steps=np.int32([2, 0])
    )

    assert before.ravel().tolist() == [10, 11, 20, 21]
    assert after.ravel().tolist() == [12, 20]
