import pickle
import random
import zipfile

import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.torch import archive
from mlagents_tf.formats.torch.archive import read_pt
from tests.formats.torch.pt_files import Raw, View, members_of, write_pt, zipped

STORAGE = np.arange(12, dtype=np.float32)
ROOT = {
    "Policy": {"weight": STORAGE.reshape(3, 4), "steps": np.int64(7), "none": np.zeros((1, 0), np.float32)},
    "Adam": {"state": {3: {"step": 2**40}}, "groups": [{"betas": (0.9, 0.999), "fused": None, "on": True}]},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.pt"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_tensors_and_containers_come_back_in_order(path, compression):
    path.write_bytes(zipped(members_of(ROOT), compression))

    root = read_pt(path)

    np.testing.assert_equal(root, ROOT)
    assert [list(root), list(root["Policy"])] == [["Policy", "Adam"], ["weight", "steps", "none"]]
    assert [(t.dtype, t.shape) for t in root["Policy"].values()] == [
        ("f4", (3, 4)),
        ("i8", ()),
        ("f4", (1, 0)),
    ]


def test_views_of_one_storage_share_its_memory(path):
    root = read_pt(
        write_pt(path, {"a": View(STORAGE, 1, (2, 2), (1, 4)), "b": View(STORAGE, 0, (12,), (1,))})
    )

    assert root["a"].tolist() == [[1, 5], [2, 6]]
    assert np.shares_memory(root["a"], root["b"])
    assert not root["a"].flags.writeable


def test_a_call_in_the_pickle_is_refused_and_not_made(path, tmp_path):
    folder = tmp_path / "made"
    write_pt(path, {"a": Raw(b"cos\nmkdir\n" + pickle.dumps((str(folder),), 2)[2:-1] + b"R")})

    with pytest.raises(InputError, match=r"checkpoint.pt refers to 'os.mkdir'"):
        read_pt(path)
    assert not folder.exists()


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (View(STORAGE, 1, (12,), (1,)), "damaged"),
        (View(STORAGE, 0, (2, 2), (11, 1)), "damaged"),
        (View(STORAGE, 5, (2,), (-1,)), "damaged"),
        (View(STORAGE, 0, (1,) * 9, (1,) * 9), "damaged"),
        (View(STORAGE, 0, (10**4, 10**4), (0, 0)), "far larger than its data"),
        ([View(STORAGE, 0, (12,), (1,))] * 17, "far larger than its data"),
        (Raw(b"]q\x00h\x00a"), "nests containers deeper"),
        (Raw(b")" + b"\x85" * 50_000), "nests containers deeper"),
        (Raw(b"(" * 100), "too deeply"),
        (Raw(b"](](" + b"N" * 999 + b"eq\x00" + b"h\x00" * 999 + b"e"), "limit of 200,000 values"),
        (Raw(b"})Ns"), "damaged"),
        (Raw(b"ctorch\nFloatStorage\n"), "damaged"),
        (Raw(b"ccollections\nOrderedDict\n)\x81"), "instruction NEWOBJ"),
    ],
)
def test_what_is_out_of_bounds_is_refused(path, value, reason):
    with pytest.raises(InputError, match=reason):
        read_pt(write_pt(path, {"a": value}))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is empty"),
        (b"behaviors: {}", "not a PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch 1.5"),
        (zipped({"notes.txt": b""}), "a zip file, but not"),
        (zipped(members_of(ROOT))[:-30], "cut short"),
        (zipped(members_of(ROOT) | {"data/0": b"\0" * 8}), "damaged"),
        (zipped(members_of(ROOT) | {"byteorder": b"big"}), "big-endian"),
        (zipped(members_of([1])), "no dictionary of modules"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(path, content, reason):
    path.write_bytes(content)

    with pytest.raises(InputError, match=reason):
        read_pt(path)


def test_a_zip_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 10_000)
    path.write_bytes(zipped(members_of({"a": np.zeros(5_000, np.float32)}), zipfile.ZIP_DEFLATED))

    with pytest.raises(InputError, match="unpacks to more"):
        read_pt(path)


def mutated(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data))
        other = rng.randrange(len(data))
        data[start : start + rng.choice([0, 1, 1, 4])] = rng.choice(
            [rng.randbytes(1), data[other : other + 6], b""]
        )
    return bytes(data)


@pytest.mark.parametrize("part", ["zip", "pickle"])
def test_a_mutated_file_is_read_or_refused(path, part):
    rng, members, refused = random.Random(0), members_of(ROOT), 0
    for _ in range(1500):
        changed = members | {"data.pkl": mutated(members["data.pkl"], rng)}
        path.write_bytes(zipped(changed) if part == "pickle" else mutated(zipped(members), rng))
        try:
            assert isinstance(read_pt(path), dict)
        except InputError:
            refused += 1
    assert 1000 < refused < 1500
