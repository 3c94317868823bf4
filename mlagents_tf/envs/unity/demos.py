"""Unity's `.demo` recordings: a header, the behavior, then a record per step."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.envs.unity import messages
from mlagents_tf.envs.unity.brains import describe_actions, read_actions, split_action
from mlagents_tf.envs.unity.messages import Message
from mlagents_tf.envs.unity.sensors import MAX_COLUMN_VALUES, ObservationReader, SensorError

MAX_FILE_BYTES = 2 * 2**30
HEADER_SLOT = 33

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demonstration:
    """The R records of one file. Transition i is record i's observation and action, then record i + 1."""

    spec: BehaviorSpec
    vector: np.ndarray
    """[R, V] float32."""
    cameras: tuple[np.ndarray, ...]
    """Each [R, height, width, channels]: uint8 if compressed, unless channels are averaged; else float32."""
    continuous: np.ndarray
    """[R, A] float32."""
    discrete: np.ndarray
    """[R, K] int32."""
    reward: np.ndarray
    """[R] float32, earned on the way to the record."""
    done: np.ndarray
    """[R] bool."""


def read_demonstrations(path: str | Path, expected: BehaviorSpec | None = None) -> list[Demonstration]:
    """Read a file, or a folder's `.demo` files in name order. All must fit `expected`, or each other."""
    demonstrations = []
    owner = "the behavior"
    for file in _find_files(Path(path)):
        demonstration = _read_file(file, expected)
        if expected is None:
            expected, owner = demonstration.spec, file.name
        _check_fit(file, demonstration.spec, expected, owner)
        if not demonstration.done.any():
            logger.warning("%s holds no finished episode, so it never shows how one ends.", file)
        demonstrations.append(demonstration)
    return demonstrations


def describe_demonstration(path: str | Path) -> dict[str, Any]:
    """Totals over a file or a folder, and what its agent observes and does."""
    demonstrations = read_demonstrations(path)
    spec = demonstrations[0].spec
    return {
        "records": sum(len(each.done) for each in demonstrations),
        "done": sum(int(each.done.sum()) for each in demonstrations),
        "reward_sum": sum(float(each.reward.sum(dtype=np.float64)) for each in demonstrations),
        "observation_shapes": [list(sensor.shape) for sensor in spec.sensors],
        "continuous": spec.continuous,
        "branches": list(spec.branches),
    }


def _find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: there is no such demonstration file or folder. Check demo_path.")
    # macOS leaves a `._NAME` file beside each one that it copies to another file system.
    files = [f for f in path.iterdir() if f.suffix.lower() == ".demo" and not f.name.startswith("._")]
    if not files:
        raise InputError(f"{path} holds no .demo file. Check demo_path.")
    return sorted(files)


def _read_file(file: Path, expected: BehaviorSpec | None) -> Demonstration:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file} is past the limit of {MAX_FILE_BYTES >> 30} GiB for a demonstration. "
                "Record several shorter ones into a folder."
            )
        content = file.read_bytes()
        if content.startswith(b"version https://git-lfs"):
            raise InputError(f"{file} is a Git LFS pointer, not the recording. Run `git lfs pull`.")
        return _parse(file, content, expected)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except EOFError:
        raise InputError(f"{file} was cut short. Remove it, or record it again.") from None
    except DecodeError:
        raise InputError(f"{file} is damaged, or is not a Unity demonstration.") from None
    except SensorError as error:
        raise InputError(f"{file}: record {error.row}, {error}.") from None
    except ValueError as error:
        raise InputError(f"{file} cannot be used: {error}. Remove it, or record it again.") from None


def _messages_from(content: bytes, position: int) -> Iterator[bytes]:
    """Length-prefixed messages. Asking for one past the end is an EOFError."""
    while True:
        length = 0
        for shift, byte in enumerate(content[position : position + 5]):
            length |= (byte & 0x7F) << 7 * shift
            if byte < 0x80:
                break
        else:
            raise EOFError
        position += shift + 1 + length
        if position > len(content):
            raise EOFError
        yield content[position - length : position]


def _parse(file: Path, content: bytes, expected: BehaviorSpec | None) -> Demonstration:
    header = messages.DemoHeader.FromString(next(_messages_from(content, 0)))
    if header.api_version not in (0, 1):
        raise ValueError(f"its format version is {header.api_version}, and only 0 and 1 are known")
    if header.records <= 0:  # The count is written when the recording closes.
        raise EOFError
    body = _messages_from(content, HEADER_SLOT)
    brain = messages.Brain.FromString(next(body))
    records = list(islice(body, header.records))  # A stray copy of the header may follow them.
    is_old = messages.OldDemoMarker.FromString(records[0]).previous_action
    infos, actions = _old_records(records, brain) if is_old else _paired_records(records)

    observations = [info.observations[:] for info in infos]
    reader = _open_observations(file, observations[0], expected)
    spec = BehaviorSpec(reader.sensors, *read_actions(brain))
    if not spec.vector_size and not spec.cameras:
        raise ValueError("it has no observations")
    vector, cameras = reader.read(observations)
    continuous, discrete = _action_columns(actions, spec)
    reward = np.array([info.reward for info in infos], np.float32)
    if not all(np.isfinite(column).all() for column in (vector, *cameras, continuous, reward)):
        raise ValueError("an observation, action or reward in it is NaN or infinite")
    done = np.array([info.done for info in infos])
    return Demonstration(spec, vector, cameras, continuous, discrete, reward, done)


def _open_observations(file: Path, first: list[bytes], expected: BehaviorSpec | None) -> ObservationReader:
    """A file names no Unity package, so an image that does not tell its layout takes the one that fits."""
    declared_order = expected is not None and expected.declared_order  # It follows the connected player.
    open_as = partial(ObservationReader, str(file), first, declared_order=declared_order, exact=True)
    reader = open_as(channels_first=False)
    if expected is not None and BehaviorSpec(reader.sensors).cameras != expected.cameras:
        other = open_as(channels_first=True)
        if BehaviorSpec(other.sensors).cameras == expected.cameras:
            return other
    return reader


def _paired_records(records: Sequence[bytes]) -> tuple[list[Message], list[Message]]:
    pairs = [messages.DemoRecord.FromString(record) for record in records]
    return [pair.info for pair in pairs], [pair.action for pair in pairs]


def _old_records(records: Sequence[bytes], brain: Message) -> tuple[list[Message], list[Message]]:
    """Records up to ML-Agents 0.11, in the later form. Each holds the action of the record before it."""
    infos, actions = [], []
    for record in records:
        info, old = messages.AgentInfo.FromString(record), messages.OldDemoRecord.FromString(record)
        if len(old.pngs) != len(brain.cameras):
            raise ValueError(f"a record has {len(old.pngs)} images for {len(brain.cameras)} cameras")
        observations = [
            messages.Observation(
                shape=[camera.height, camera.width, 1 if camera.gray else 3],
                compression=messages.PNG,
                png=png,
            )
            for camera, png in zip(brain.cameras, old.pngs)
        ]
        if old.vector:
            observations.append(messages.Observation(shape=[len(old.vector)], floats={"items": old.vector}))
        info.observations.extend(each.SerializeToString() for each in observations)
        infos.append(info)
        actions.append(messages.Action(joined=old.previous_action))
    return infos, [*actions[1:], messages.Action()]


def _action_columns(actions: Sequence[Message], spec: BehaviorSpec) -> tuple[np.ndarray, np.ndarray]:
    if len(actions) * (spec.continuous + len(spec.branches)) > MAX_COLUMN_VALUES:
        raise ValueError(f"its actions are past the limit of {MAX_COLUMN_VALUES:,} values")
    continuous = np.zeros((len(actions), spec.continuous), np.float32)
    discrete = np.zeros((len(actions), len(spec.branches)), np.int32)
    for row, action in enumerate(actions):
        values, choices = split_action(action, spec)
        if not values and not choices:  # The recorder writes none where the agent has not acted.
            continue
        fits = len(values) == spec.continuous and len(choices) == len(spec.branches)
        if not fits or not all(0 <= choice < size for choice, size in zip(choices, spec.branches)):
            raise ValueError(
                f"record {row} has the action {values + choices}, "
                f"but its behavior has {describe_actions(spec.continuous, spec.branches)}"
            )
        continuous[row], discrete[row] = values, choices
    return continuous, discrete


def _check_fit(file: Path, found: BehaviorSpec, expected: BehaviorSpec, owner: str) -> None:
    def observations(spec: BehaviorSpec) -> str:
        return f"{spec.vector_size} vector observations and cameras {list(spec.cameras)}"

    def actions(spec: BehaviorSpec) -> str:
        return describe_actions(spec.continuous, spec.branches)

    for describe in (observations, actions):
        if describe(found) != describe(expected):
            raise InputError(
                f"{file} does not fit: it has {describe(found)}, but {owner} has {describe(expected)}. "
                "Record it again with the agent as it is now."
            )
