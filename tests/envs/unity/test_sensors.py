import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.core.types import SensorSpec, pixels
from mlagents_tf.envs.unity.wire.sensor_writer import ObservationWriter
from mlagents_tf.envs.unity.wire.sensors import ObservationReader, SensorError
from tests.envs.unity.wire import float_observation, floats, message, packed, png, png_observation


def read(*blobs, channels_first=False, exact=False):
    """One sensor's column, from each agent's observation."""
    reader = ObservationReader("test", blobs[:1], channels_first=channels_first, exact=exact)
    return reader.read([[blob] for blob in blobs])[0]


def picture(seed, height=5, width=7):
    """Smooth enough that the encoder uses filters that look at the line above."""
    noise = np.random.default_rng(seed).integers(0, 9, (height, width, 3))
    return (noise.cumsum(0).cumsum(1) + 40 * seed).astype(np.uint8)


def test_floats_are_read_however_they_are_encoded():
    plain = float_observation([1, 2])
    unpacked = message((1, 2), (4, message((1, 3.0), (1, 4.0))))
    reordered = message((4, message((1, floats([5, 6])))), (1, packed([2])), (99, "unknown"))

    assert read(plain, unpacked, reordered).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert read(unpacked, plain).tolist() == [[3, 4], [1, 2]]


def test_a_field_that_looks_like_the_values_is_not_taken_for_them():
    decoy = message((99, message((4, message((1, floats([1, 2])))))))
    other = message((99, message((4, message((1, floats([8, 9]))))))) + float_observation([1, 2])

    assert read(decoy + float_observation([1, 2]), other).tolist() == [[1, 2], [1, 2]]


def test_each_sensor_has_an_array_even_an_empty_one():
    blobs = [float_observation([1]), png_observation([5, 7, 3], png(picture(0)))]
    blobs += [message((1, packed([0])), (4, b"")), float_observation([2, 3])]
    reader = ObservationReader("test", blobs, channels_first=False)

    first, camera, empty, last = reader.read([blobs, blobs])

    assert [sensor.shape for sensor in reader.sensors] == [(1,), (5, 7, 3), (0,), (2,)]
    assert (first.tolist(), last.tolist()) == ([[1]] * 2, [[2, 3]] * 2)
    assert (camera.shape, empty.shape) == ((2, 5, 7, 3), (2, 0))


@pytest.mark.parametrize(("properties", "assumed"), [([1, 2, 2], False), ([], True)])
def test_channels_first_floats_come_out_channels_last(properties, assumed):
    image = np.arange(24.0).reshape(2, 3, 4)

    column = read(float_observation(image, (6, packed(properties))), channels_first=assumed)

    assert column[0].tolist() == image.transpose(1, 2, 0).tolist()


@pytest.mark.parametrize("shape", [[5, 7, 3], [3, 5, 7]])
@pytest.mark.parametrize("assumed", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_png_tells_its_own_layout(shape, assumed, mode):
    images = [picture(seed) for seed in range(4)]

    column = read(*(png_observation(shape, png(each, mode)) for each in images), channels_first=assumed)

    assert column.dtype == np.uint8
    assert column.tolist() == np.stack(images).tolist()


def test_many_large_pngs_keep_their_order():
    images = [picture(seed, 300, 400) for seed in range(7)]

    assert (read(*(png_observation([300, 400, 3], png(each)) for each in images)) == np.stack(images)).all()


@pytest.mark.parametrize(
    ("mapping", "sources"),
    [
        ([], [[0], [1], [2], [3]]),
        ([], [[0, 1, 2]]),
        ([0, 1, 2, 3, -1, -1], [[0], [1], [2], [3]]),
        ([0, 0, 0, 1, 1, 1], [[0, 1, 2], [3, 4, 5]]),
        ([1, -1, -1, 0, -1, -1], [[3], [0]]),
    ],
)
def test_stacked_pngs_follow_their_mapping(mapping, sources):
    both = np.concatenate([picture(1), picture(2)], axis=2)
    blob = png_observation([5, 7, len(sources)], png(picture(1)) + png(picture(2)), (5, packed(mapping)))
    means = np.stack([both[..., group].mean(axis=2) for group in sources], axis=2)

    assert read(blob)[0].tolist() == np.rint(means).tolist()
    np.testing.assert_allclose(pixels(read(blob, exact=True))[0], means / 255, atol=1e-7)


@pytest.mark.parametrize(
    ("blob", "problem"),
    [
        (png_observation([5, 8, 3], png(picture(0))), "PNG is 5 x 7, but its shape says 5 x 8"),
        (png_observation([5, 7, 4], png(picture(0))), "holds 1 PNG files, but its channels need 2$"),
        (
            png_observation(
                [5, 7, 8], png(picture(0)) * 3, (5, packed([0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1]))
            ),
            "bug of Unity's before package 4.1.0: a stacked sensor",
        ),
        (png_observation([5, 7, 3], png(picture(0))[:-20]), "cut short"),
        (png_observation([5, 7, 3], b"GIF89a" * 9), "not a PNG"),
        (png_observation([5, 7, 2], png(picture(0)), (5, packed([0, 0, 2]))), "does not give 2 channels"),
        (png_observation([20000, 20000, 3], png(picture(0))), "limit of 67,108,864 values"),
        (message((1, packed([3])), (4, message((1, floats([1]))))), "holds 1 values"),
        (message((1, packed([-3]))), "not that of a vector, a buffer sensor or an image"),
    ],
    ids=range(9),
)
def test_a_bad_observation_says_what_is_wrong(blob, problem):
    with pytest.raises(SensorError, match=problem):
        read(blob)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.tuples(*[st.integers(1, 7)] * 3), st.booleans(), st.booleans(), st.booleans())
def test_what_is_written_is_read_back(shape, first, stacked, described):
    sensors = (SensorSpec((2,)), SensorSpec(shape), SensorSpec((1,)))
    rng = np.random.default_rng(0)
    vector, camera = rng.random((3, 3), np.float32), rng.integers(0, 256, (3, *shape), np.uint8)
    writer = ObservationWriter(sensors, channels_first=first, stacked_png=stacked, described=described)

    agents = writer.write([vector[:, :2], camera, vector[:, 2:]])
    left, read_camera, right = ObservationReader("test", agents[0], channels_first=first).read(agents)

    assert np.hstack([left, right]).tolist() == vector.tolist()
    assert pixels(read_camera).tolist() == pixels(camera).tolist()
