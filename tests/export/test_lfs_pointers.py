"""A clone without Git LFS holds a short text in place of each large file."""

import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.sources import load_policy
from tests.export.test_sources import FROZEN, copy_case

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
DATA, INDEX, META = (f"model-7.cptk.{part}" for part in ("data-00000-of-00001", "index", "meta"))
NAMED = "is a Git LFS pointer"


@pytest.fixture
def folder(tmp_path):
    return copy_case("0.10-sac-discrete-lstm", tmp_path / "run")


@pytest.mark.parametrize("name", ["A.onnx", "A.nn", "A.bytes", FROZEN, DATA, INDEX, META, "policy.json"])
@pytest.mark.parametrize("command", ["inspect", "export --out out.onnx", "evaluate --env task:reach"])
def test_a_pointer_given_as_the_path_is_named(tmp_path, monkeypatch, capsys, command, name):
    monkeypatch.chdir(tmp_path)
    for file in (DATA, INDEX) if name in (DATA, INDEX) else (name,):
        (tmp_path / file).write_text(POINTER)

    assert main([*command.split(), name]) == 2
    assert NAMED in capsys.readouterr().err


@pytest.mark.parametrize("name", [DATA, INDEX, "checkpoint", "policy.json"])
def test_a_pointer_in_a_checkpoint_folder_is_named(folder, name):
    (folder / FROZEN).unlink()
    (folder / name).write_text(POINTER)

    with pytest.raises(InputError, match=f"{name} {NAMED}"):
        load_policy(folder)


def test_a_folder_of_pointers_names_the_checkpoint_and_the_frozen_graph(folder, caplog):
    for name in (DATA, INDEX, FROZEN):
        (folder / name).write_text(POINTER)

    with pytest.raises(InputError, match=f"{FROZEN} {NAMED}"):
        load_policy(folder)
    assert f"{DATA} {NAMED}" in caplog.text


@pytest.mark.parametrize(("name", "given"), [(DATA, "."), (META, META)])
def test_a_pointer_that_can_be_done_without_draws_a_warning(folder, caplog, name, given):
    (folder / name).write_text(POINTER)

    assert load_policy(folder / given).step == 7
    assert f"{name} {NAMED}" in caplog.text


def test_a_pointer_that_hides_the_camera_sizes_is_named(tmp_path, caplog):
    folder = copy_case("0.14-sac-discrete-simple-blind", tmp_path / "run")
    (folder / FROZEN).unlink()
    (folder / META).write_text(POINTER)

    with pytest.raises(InputError, match="--sensors"):
        load_policy(folder)
    assert f"{META} {NAMED}" in caplog.text
