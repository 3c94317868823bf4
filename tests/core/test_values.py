from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlagents_tf.core.names import file_name, split_team
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import Sampler

NAMES = st.text('a2EF%./\\:?* \n"é', max_size=6)


@pytest.mark.parametrize(
    ("full_name", "expected"),
    [("Ball", ("Ball", 0)), ("Ball?team=12", ("Ball", 12)), ("a?team=1?team=-2", ("a?team=1", -2))],
)
def test_a_team_is_split_off_the_end_of_a_name(full_name, expected):
    assert split_team(full_name) == expected


@pytest.mark.parametrize("name", ["3DBall", "Big Wall.v2", "走る"])
def test_an_ordinary_name_is_its_own_folder(name):
    assert file_name(name) == name


@settings(derandomize=True, database=None, deadline=None)
@given(NAMES, NAMES)
@example("..", "%2E%2E")
@example("run_logs", "")
def test_each_name_gets_one_folder_of_its_own(name, other):
    folder = file_name(name)

    assert PurePosixPath(folder).parts == PureWindowsPath(folder).parts == (folder,)
    assert folder not in ("..", "run_logs")
    assert (folder == file_name(other)) == (name == other)


def test_a_stream_depends_on_its_seed_and_on_each_name():
    keys = [(1, "a"), (1, "a"), (2, "a"), (1, "b"), (1, "a", "b"), (1, "b", "a")]
    first, *others = (generator(*key).random() for key in keys)

    assert first == others[0]
    assert len(set(others)) == len(others)


@pytest.mark.parametrize(
    ("kind", "values", "mean", "deviation"),
    [
        ("constant", (4,), 4, 0),
        ("uniform", (2, 2), 2, 0),
        ("uniform", (1, 4), 2.5, 0.75**0.5),
        ("gaussian", (-3, 0.5), -3, 0.5),
        # A range is chosen by its width: 1/4 on [0, 1] and 3/4 on [2, 5], whose squares average 1/3 and 13.
        ("multirangeuniform", (0, 1, 2, 5), 2.75, (1 / 12 + 39 / 4 - 2.75**2) ** 0.5),
    ],
)
def test_a_sampler_has_the_moments_of_its_distribution(kind, values, mean, deviation):
    rng = np.random.default_rng(0)
    draws = [Sampler(kind, values).draw(rng) for _ in range(2000)]

    assert (np.mean(draws), np.std(draws)) == pytest.approx((mean, deviation), abs=0.1 * deviation)
