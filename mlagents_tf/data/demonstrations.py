"""Demonstration records as padded training rows."""

from collections.abc import Sequence

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.types import pixels
from mlagents_tf.data.columns import ACTIONS, Columns, concatenate, take
from mlagents_tf.data.trajectories import padded_layout, scatter


def demonstration_rows(recordings: Sequence[Columns], sequence_length: int, numerics: Numerics) -> Columns:
    """Pair each record with the reward and ending of the next, and pad each episode to whole sequences.

    Args:
        recordings: each file's records: observations, actions, `rewards` and `done`, and perhaps `masks`,
            with 0 for a step to keep out of the loss.
    """
    mixed = {name for name in recordings[0] if len({each[name].dtype for each in recordings}) > 1}
    recordings = [each | {name: pixels(each[name]) for name in mixed} for each in recordings]
    records = concatenate(recordings)
    actions = next(records[name] for name in reversed(ACTIONS) if name in records)
    rows = {
        **take(records, slice(-1)),
        "rewards": records["rewards"][1:],
        "done": records["done"][1:].astype(np.float32),
        "prev_action": np.concatenate([np.zeros_like(actions[:1]), actions[:-1]])[:-1],
        "masks": records.get("masks", np.ones(len(actions), np.float32))[:-1],
    }
    closes = rows["done"] > 0
    if numerics.clean_demonstrations:
        # A terminal record, or a file's last, is followed by another episode and not by its own outcome.
        unfollowed = records["done"].copy()
        unfollowed[np.cumsum([len(each["done"]) for each in recordings]) - 1] = True
        rows["prev_action"][1:][unfollowed[:-2]] = 0
        rows, closes = take(rows, ~unfollowed[:-1]), unfollowed[1:][~unfollowed[:-1]]
    closes[-1:] = True
    lengths = np.diff(np.flatnonzero(closes), prepend=-1)
    positions, padded = padded_layout(lengths, sequence_length, numerics.pad_at_end)
    return {name: scatter(column, positions, padded.sum()) for name, column in rows.items()}
