from contextlib import closing

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.metrics.summaries import Aggregator, Summary
from mlagents_tf.metrics.summary_writer import SummaryWriter


@pytest.fixture
def aggregator():
    return Aggregator()


def write(folder, summary):
    with closing(SummaryWriter(folder)) as writer:
        writer.write(summary)
    return summary.scalars


def shown(folder, tag):
    """What TensorBoard's own reader finds."""
    events = EventAccumulator(str(folder)).Reload().Tensors(tag)
    return [(event.step, make_ndarray(event.tensor_proto).tolist()) for event in events]


@pytest.mark.parametrize(
    ("aggregation", "expected"), [("mean", 3), ("sum", 12), ("latest", 2), ("histogram", 3)]
)
def test_numbers_and_arrays_aggregate_by_sample(aggregator, tmp_path, aggregation, expected):
    for value in (np.float32(6), np.array([[1, 3, 2]]), np.array([])):
        aggregator.add("tag", value, aggregation)

    assert write(tmp_path, aggregator.summarize(10)) == {"tag": expected}
    assert shown(tmp_path, "tag") == [(10, expected)]


def test_each_summary_starts_afresh(aggregator):
    aggregator.add("a", 1)
    aggregator.add("b", 1)
    aggregator.summarize(1)
    aggregator.add("a", 5)

    assert aggregator.summarize(2).scalars == {"a": 5}


@pytest.mark.parametrize(("values", "counted"), [([1, 1, 2, 9], 4), ([4, 4], 2), ([np.nan, 1], 1)])
def test_a_histogram_counts_every_finite_sample(aggregator, tmp_path, values, counted):
    aggregator.add("tag", np.array(values), "histogram")
    write(tmp_path, aggregator.summarize(1))

    ((_, buckets),) = shown(tmp_path, "tag_hist")
    assert sum(count for _, _, count in buckets) == counted


def test_hyperparameters_stay_text(tmp_path):
    settings = {"demo_path": "*é*/<b>.demo", "network": {"layers": (1, 2)}}
    SummaryWriter(tmp_path, hyperparameters=settings).close()

    ((_, text),) = shown(tmp_path, "Hyperparameters")
    assert all(line.startswith(b"    ") for line in text.splitlines())
    assert yaml.safe_load(text) == {"demo_path": "*é*/<b>.demo", "network": {"layers": [1, 2]}}


def test_a_resumed_run_supersedes_the_points_past_its_checkpoint(tmp_path):
    for start, steps, value in [(0, (10, 20, 30, 40), 1), (20, (30,), 2)]:
        with closing(SummaryWriter(tmp_path, step=start)) as writer:
            for step in steps:
                writer.write(Summary(step, {"reward": value}, {}))

    assert shown(tmp_path, "reward") == [(10, 1), (20, 1), (30, 2)]


def test_unwritten_samples_survive_a_resume(aggregator, tmp_path):
    aggregator.add("__array__", np.array([1.0, 2.0]), "histogram")
    write_tree(tmp_path / "state.h5", aggregator.state())

    resumed = Aggregator(read_tree(tmp_path / "state.h5"))
    resumed.add("__array__", 6, "histogram")
    assert resumed.summarize(1) == Summary(1, {"__array__": 3}, {"__array__": [1, 2, 6]})
