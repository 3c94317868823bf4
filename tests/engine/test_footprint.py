import mmap
import os
import re
import sys
from pathlib import Path

import pytest

from mlagents_tf.engine.heap import release_library_pages
from mlagents_tf.engine.startup import tune_compiler

SIZE = 1 << 20


def resident_kilobytes(path):
    entry = Path("/proc/self/smaps").read_text().partition(f"{path.resolve()}\n")[2]
    return int(re.search(r"Rss: +(\d+)", entry)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_only_unchanged_pages_in_the_folder_are_released_and_they_read_as_before(tmp_path):
    (folder := tmp_path / "my libraries").mkdir()
    paths = folder / "clean.so", folder / "changed.so", tmp_path / "my libraries.so"
    maps = []
    for path, writable in zip(paths, (0, mmap.PROT_WRITE, 0)):
        path.write_bytes(b"a" * SIZE)
        with path.open("rb") as file:
            maps.append(mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | writable))
    maps[1][:] = b"b" * SIZE
    before = [each[:] for each in maps]

    release_library_pages(folder)

    assert [resident_kilobytes(path) for path in paths] == [0, SIZE // 1024, SIZE // 1024]
    assert [each[:] for each in maps] == before


@pytest.mark.parametrize(
    ("given", "is_tuned"),
    [("", True), ("--xla_dump_to=x", True), ("--xla_backend_extra_options=xla_defaults", False)],
)
def test_the_users_own_compiler_flags_are_kept(monkeypatch, given, is_tuned):
    monkeypatch.setenv("XLA_FLAGS", given)

    tune_compiler()
    tune_compiler()

    assert os.environ["XLA_FLAGS"].startswith(given)
    assert os.environ["XLA_FLAGS"].count("disable_new_fusion_emitters") == is_tuned
