import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import atomic_path, refuse_lfs_pointer, write_text
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec
from mlagents_tf.formats.policy_file import read_policy_file, write_policy_file

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
SPEC = PolicySpec(
    BehaviorSpec((SensorSpec((20, 24, 3), "œil"), SensorSpec((5,))), 2, (3, 4)),
    "sac",
    8,
    2,
    memory_size=5,
    cell="gru",
    squashed=True,
)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new folder" / "file"
    write_text(path, "öld")

    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt

    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == "öld".encode()


def test_only_a_git_lfs_pointer_is_refused_as_one(tmp_path):
    path = tmp_path / "model.onnx"
    refuse_lfs_pointer(path)
    refuse_lfs_pointer(tmp_path)
    for content in (b"", b"version 2", b"\xff\x00" + LFS_POINTER):
        path.write_bytes(content)
        refuse_lfs_pointer(path)

    path.write_bytes(LFS_POINTER)
    with pytest.raises(InputError, match=r"model\.onnx is a Git LFS pointer.*git lfs pull"):
        refuse_lfs_pointer(path)


def test_a_tree_comes_back_with_its_types(tmp_path):
    arrays = [np.uint8([[1, 255]]), np.zeros((0, 3), np.float32), np.array(2.5), np.array([True])]
    rest = {"a/b é": {"huge": 2**100, "none": None, "scalar": np.int64(3)}}
    write_tree(tmp_path / "tree.h5", {"arrays": arrays, **rest})

    for read, written in zip(read_tree(tmp_path / "tree.h5")["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(read, written, strict=True)
    assert read_tree(tmp_path / "tree.h5", "a/b é") == rest


def test_a_changed_byte_in_a_tree_is_noticed(tmp_path):
    path = tmp_path / "tree.h5"
    write_tree(path, {"array": np.frombuffer(b"sentinel", np.uint8)})
    path.write_bytes(path.read_bytes().replace(b"sentinel", b"sentinal"))

    with pytest.raises(OSError):
        read_tree(path)


def test_a_policy_file_gives_back_its_network(tmp_path):
    assert read_policy_file(tmp_path) is None
    write_policy_file(tmp_path, SPEC, "2.0.1")

    assert read_policy_file(tmp_path) == (SPEC, "2.0.1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 99', "Upgrade"),
        ("{", "", "damaged"),
        ("sensors", "x", "damaged"),
    ],
)
def test_an_unreadable_policy_file_is_refused_by_name(tmp_path, old, new, message):
    write_policy_file(tmp_path, SPEC, None)
    path = tmp_path / "policy.json"
    path.write_text(path.read_text().replace(old, new))

    with pytest.raises(InputError, match=rf"policy\.json.*{message}"):
        read_policy_file(tmp_path)
