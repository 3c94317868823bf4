import numpy as np
import pytest

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.data.demonstrations import demonstration_rows


def recording(numbers, endings=()):
    """Record n observes n, takes action n, and was reached with a reward of 10 n."""
    numbers = np.array(numbers)
    return {
        "obs_0": np.float32(numbers[:, None]),
        "discrete_action": np.int32(numbers[:, None]),
        "rewards": np.float32(10 * numbers),
        "done": np.isin(numbers, endings),
    }


def rows(recordings, length=1, **switches):
    columns = demonstration_rows(recordings, length, Numerics(**switches))
    return {name: column.ravel().tolist() for name, column in columns.items()}


def test_legacy_makes_a_row_of_every_record_but_the_last_and_pads_in_front():
    assert rows([recording([1, 2, 3, 4, 5], endings=[3])], 3) == {
        "obs_0": [0, 1, 2, 0, 3, 4],
        "discrete_action": [0, 1, 2, 0, 3, 4],
        "prev_action": [0, 0, 1, 0, 2, 3],
        "rewards": [0, 20, 30, 0, 40, 50],
        "done": [0, 0, 1, 0, 0, 0],
        "masks": [0, 1, 1, 0, 1, 1],
    }


def test_clean_demonstrations_skip_terminal_records_and_restart_the_previous_action():
    assert rows([recording([1, 2, 3, 4, 5], endings=[3])], 2, clean_demonstrations=True) == {
        "obs_0": [1, 2, 0, 4],
        "discrete_action": [1, 2, 0, 4],
        "prev_action": [0, 1, 0, 0],
        "rewards": [20, 30, 0, 50],
        "done": [0, 1, 0, 0],
        "masks": [1, 1, 0, 1],
    }


def test_only_legacy_runs_one_file_into_the_next():
    files = [recording([1, 2]), recording([3, 4, 5])]

    assert rows(files, 2)["obs_0"] == [1, 2, 3, 4]
    clean = rows(files, 2, clean_demonstrations=True, pad_at_end=True)
    assert (clean["obs_0"], clean["prev_action"]) == ([1, 0, 3, 4], [0, 0, 0, 3])


@pytest.mark.parametrize("clean", [False, True])
def test_a_single_record_gives_no_row(clean):
    assert rows([recording([1])], 4, clean_demonstrations=clean)["masks"] == []


def test_files_with_compressed_and_raw_cameras_share_one_scale():
    files = [
        recording([1, 2]) | {"obs_0": np.full((2, 1, 1, 1), shade, kind)}
        for shade, kind in ((51, np.uint8), (0.5, np.float32))
    ]

    assert rows(files)["obs_0"] == pytest.approx([0.2, 0.2, 0.5])
