"""Saving and loading a replay buffer of camera frames, beside a plain write and read of as many bytes.

Writes end with fsync, and reads begin with the file out of the page cache. Needs Linux.
"""

import argparse
import os
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import psutil

from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.data.buffer import NO_ROW, Buffer
from mlagents_tf.data.ring import row_bytes
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.formats.legacy.buffer import read_legacy_buffer, write_legacy_buffer
from mlagents_tf.run.storage.buffer_file import read_buffer, write_buffer

_SHAPE = (84, 84, 3)
_BEHAVIOR = BehaviorSpec((SensorSpec(_SHAPE),), branches=(5,))
_EPISODE = 100
_BLOCK = 1 << 22


class Cost(NamedTuple):
    seconds: float
    private_bytes: int
    """The peak, above what the process held before."""


def _frames(rng: np.random.Generator, count: int, images: str) -> np.ndarray:
    if images == "noise":
        return rng.integers(256, size=(count, *_SHAPE), dtype=np.uint8)
    return rng.integers(256, size=(count, 7, 7, 3), dtype=np.uint8).repeat(12, axis=1).repeat(12, axis=2)


def _empty(frames: int) -> Buffer:
    return Buffer(frames * 9 // 8, 1, pad_at_end=True)


def _filled(frames: int, images: str) -> Buffer:
    rng, buffer, one = np.random.default_rng(0), _empty(frames), np.ones(1, int)
    for first in range(0, frames, _EPISODE):
        count = min(_EPISODE, frames - first)
        columns = {
            "obs_0": _frames(rng, count, images),
            "discrete_action": rng.integers(5, size=(count, 1), dtype=np.int32),
            "action_mask": np.ones((count, 5), np.float32),
            "environment_rewards": rng.random(count, np.float32),
            "done": (np.arange(count) == count - 1).astype(np.float32),
        }
        final, lengths = {"obs_0": _frames(rng, 1, images)}, one * count
        episode = Trajectories(columns, lengths, final, one, one == 1, one == 0, lengths, one)
        buffer.append(episode, np.array([NO_ROW]))
    return buffer


def _stored_bytes(buffer: Buffer) -> int:
    return sum(len(ring) * row_bytes(ring.columns) for ring in (buffer.steps, buffer.observations))


def _checksum(buffer: Buffer) -> int:
    crc = 0
    for rows in np.array_split(np.arange(buffer.steps.start, buffer.steps.end), len(buffer) // 100 + 1):
        columns = buffer.read(rows, ("obs_0", "next_obs_0", "environment_rewards"))
        for name in sorted(columns):
            crc = zlib.crc32(columns[name].data, crc)
    return crc


def _measure(work: Callable[[], object]) -> Cost:
    process, finished = psutil.Process(), threading.Event()

    def private() -> int:
        memory = process.memory_info()
        return memory.rss - memory.shared

    def watch() -> None:
        while not finished.wait(0.01):
            samples.append(private())

    samples, watcher = [private()], threading.Thread(target=watch, daemon=True)
    watcher.start()
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    finished.set()
    watcher.join()
    return Cost(seconds, max(*samples, private()) - samples[0])


def _evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _plain(path: Path, size: int) -> tuple[float, float]:
    """Seconds to write so many bytes, and to read them back through one small block."""
    block = memoryview(bytearray(os.urandom(_BLOCK)))
    began = time.perf_counter()
    with path.open("wb") as file:
        for first in range(0, size, _BLOCK):
            file.write(block[: size - first])
        file.flush()
        os.fsync(file.fileno())
    writing = time.perf_counter() - began
    _evict(path)
    began = time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass
    reading = time.perf_counter() - began
    path.unlink()
    return writing, reading


def _report(label: str, source: Buffer, path: Path, write: Callable, read: Callable) -> None:
    saving, loaded = _measure(partial(write, path, source)), _empty(len(source))
    _evict(path)
    loading = _measure(partial(read, path, loaded))
    if _checksum(loaded) != _checksum(source):
        raise SystemExit(f"The {label} file did not give back the buffer.")
    with h5py.File(path, "r") as file:
        held = sum(dataset.nbytes for dataset in file.values())
    size, extra = path.stat().st_size, (saving.private_bytes, loading.private_bytes - _stored_bytes(loaded))
    path.unlink()
    del loaded
    of_file = _plain(path, size)
    of_arrays = _plain(path, held) if held > size else of_file
    for index, (action, cost) in enumerate((("save", saving), ("load", loading))):
        print(
            f"| {label}, {action} | {held / 1e6:,.0f} | {size / 1e6:,.0f} | {cost.seconds:.1f} "
            f"| {cost.seconds / of_arrays[index]:.2f} | {cost.seconds / of_file[index]:.2f} "
            f"| {extra[index] / 1e6:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--images", choices=("tiles", "noise"), default="tiles", help="noise is the worst")
    parser.add_argument("--folder", type=Path, default=Path(), help="on the disk to measure")
    arguments = parser.parse_args()
    source = _filled(arguments.frames, arguments.images)
    print(f"{len(source):,} frames of {arguments.images}, in {_stored_bytes(source):,} bytes.\n")
    print("| File | Arrays, MB | File, MB | Seconds | To plain, arrays | To plain, file | Extra private MB |")
    print("| --- |" + " ---: |" * 6)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        path = Path(folder) / "buffer"
        _report("Ours", source, path, write_buffer, lambda file, buffer: read_buffer(file, buffer, _BEHAVIOR))
        write = partial(write_legacy_buffer, behavior=_BEHAVIOR, release="0.15")
        _report("Legacy", source, path, write, partial(read_legacy_buffer, behavior=_BEHAVIOR, memory_size=0))


if __name__ == "__main__":
    main()
