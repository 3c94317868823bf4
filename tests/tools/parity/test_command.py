import shutil
from pathlib import Path

import h5py
import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.tools.parity.cases import differences, read_datasets

RECORDED = Path(__file__).parent / "cases" / "ppo-continuous"


@pytest.fixture
def case(tmp_path):
    return shutil.copytree(RECORDED, tmp_path / "a case", copy_function=shutil.copyfile)


def replay(case, *flags):
    return main(["replay", str(case), "--engine", "feed", *map(str, flags)])


def test_out_writes_the_recorded_datasets_without_reading_them(case, tmp_path):
    (case / "expected.h5").unlink()
    out = tmp_path / "new" / "result.h5"

    assert replay(case, "--out", out) == 0
    assert differences(read_datasets(out), read_datasets(RECORDED / "expected.h5"))[0].excess <= 1


def test_a_match_succeeds(case, capsys):
    count = len(read_datasets(case / "expected.h5"))

    assert replay(case) == 0
    assert f"{count} of {count} datasets match" in capsys.readouterr().out


def test_a_mismatch_fails_and_names_the_dataset(case, capsys):
    with h5py.File(case / "expected.h5", "r+") as file:
        file["act/entropy"][0] += 0.01

    assert replay(case) == 1
    assert capsys.readouterr().out.startswith("act/entropy: ")


def cut_short(path):
    path.write_bytes(path.read_bytes()[:40])


def without_datasets(path):
    h5py.File(path, "w").close()


def without_rewards(path):
    with h5py.File(path, "r+") as file:
        del file["trajectory/0/rewards"]


def with_narrow_observations(path):
    with h5py.File(path, "r+") as file:
        narrow = file["act/vector_obs"][:, :2]
        del file["act/vector_obs"]
        file["act/vector_obs"] = narrow


def misspelt(path):
    path.write_text(path.read_text().replace("continuous", "continous"))


def emptied(path):
    shutil.rmtree(path)
    path.mkdir()


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("config.yaml", Path.unlink),
        ("behavior.json", cut_short),
        ("behavior.json", misspelt),
        ("inputs.h5", cut_short),
        ("inputs.h5", without_rewards),
        ("inputs.h5", with_narrow_observations),
        ("expected.h5", Path.unlink),
        ("expected.h5", without_datasets),
        ("checkpoint", emptied),
    ],
)
def test_a_damaged_case_is_refused_by_name(case, part, damage, caplog):
    damage(case / part)

    assert replay(case) == 2
    assert str(case) in caplog.text and part in caplog.text
