"""The steps of a replay that are the same for either build's recordings."""

import itertools
from collections.abc import Iterator

import numpy as np

from mlagents_tf.algorithms.signals.cloning import LOSS_TAG
from mlagents_tf.algorithms.trainer import Evaluation, Trainer
from mlagents_tf.data.columns import Columns, take, under
from mlagents_tf.data.returns import normalize_advantages
from mlagents_tf.data.trajectories import Trajectories


def numbered(inputs: Columns, group: str) -> Iterator[tuple[str, Columns]]:
    """`group/0/`, `group/1/` and so on, each with its datasets."""
    prefixes = (f"{group}/{number}/" for number in itertools.count())
    return itertools.takewhile(lambda pair: pair[1], ((prefix, under(inputs, prefix)) for prefix in prefixes))


def process(
    trainer: Trainer, columns: Columns, done: np.ndarray, timed_out: np.ndarray
) -> tuple[Evaluation, np.ndarray]:
    """One trajectory of T steps, whose observations have T + 1 rows. Also returns its rows in the buffer."""
    length = len(columns["environment_rewards"])
    observations = {name: column for name, column in columns.items() if len(column) > length}
    done, timed_out, lengths = np.array([done], bool), np.array([timed_out], bool), np.array([length])
    trajectory = Trajectories(
        take(columns, slice(length)),
        lengths,
        take(observations, slice(length, None)),
        np.zeros(1, np.int64),
        done & ~timed_out,
        timed_out,
        lengths,
        np.zeros(1),
    )
    first_row = trainer.buffer.steps.end
    trainer.step += length
    evaluation = trainer.process(trajectory)
    trainer.drop()
    return evaluation, np.arange(first_row, trainer.buffer.steps.end)


def tagged(results: Columns) -> Columns:
    return {f"stats/{tag}" if tag[0].isupper() else tag: value for tag, value in results.items()}


def clone(
    trainer: Trainer, inputs: Columns, last_order: np.ndarray | None = None
) -> tuple[Columns, np.ndarray]:
    """One call of cloning. The official trainers shuffle in place, so each order applies after the last."""

    def in_order(group: str) -> list[np.ndarray]:
        datasets = under(inputs, group)
        return [datasets[number] for number in sorted(datasets, key=int)]

    assert trainer.optimizer.cloning is not None
    shuffles = in_order("order/")
    first = np.arange(len(shuffles[0])) if last_order is None else last_order
    _, *orders = itertools.accumulate(shuffles, lambda last, order: last[order], initial=first)
    results = trainer.optimizer.cloning.train(trainer.step, orders, iter(in_order("noise/")))
    losses = np.array([each[LOSS_TAG] for each in results])
    outputs = {
        "losses": losses,
        f"stats/{LOSS_TAG}": losses.mean(),
        "learning_rate": results[-1]["rates/cloning"],
    }
    return outputs, orders[-1]


def normalized_advantages(trainer: Trainer) -> Columns:
    if not trainer.is_on_policy:
        return {}
    normalize_advantages(trainer.buffer, trainer.numerics)
    steps = trainer.buffer.steps
    return {"normalized_advantages": steps.read("advantages", np.arange(steps.start, steps.end))}
