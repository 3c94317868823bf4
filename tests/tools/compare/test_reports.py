"""Naming the sides, more than two of them, and each kind of `--report`."""

import csv
import html
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from mlagents_tf.cli.main import main
from mlagents_tf.core.names import file_name
from tests.tools.compare.runs import REWARD, learning, table, write_sweep

NAME = "=1+1 <b>$x^{$ & _y"
SIDES = ["compare", "--baseline", "a", "--candidate", "b"]


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(capsys, *flags):
    main([*SIDES, *flags, "--json"])
    return json.loads(capsys.readouterr().out)


def two_builds():
    flat = table(trainer="ppo", summary_path="x", use_recurrent=True, memory_size=8, sequence_length=4)
    write_sweep(Path("a"), [1.0, 1.1, 0.9], text=flat)
    network = {"memory": {"memory_size": 8, "sequence_length": 4}}
    write_sweep(Path("b"), [2.0, 2.1, 1.9], text=table(trainer_type="ppo", network_settings=network))
    for logs in Path("b").glob("*/run_logs"):
        (logs / "training_status.json").write_text('{"metadata": {"mlagents_version": "1.1.0"}}')


def test_different_builds_are_named_with_their_differences_and_the_command_to_run(capsys):
    two_builds()
    assert main(SIDES) == 0

    text = capsys.readouterr().out
    assert "Baseline: ML-Agents 0.14 to 0.16, TensorFlow. Candidate: ML-Agents 1.1.0, PyTorch." in text
    assert "store_input_memory" in text and "copy_target_at_start" not in text
    assert "--baseline numerics=0.15 --candidate numerics=torch" in text


def test_each_further_side_widens_the_intervals_and_the_worst_gives_the_status(capsys):
    for name, level in (("a", 2), ("b", 3), ("c", 1)):
        write_sweep(Path(name), [level - 0.1, level, level + 0.1])
    alone = compare(capsys)["interval"]

    result = compare(capsys, "--side", "c", "--label", "old", "new", "other")

    first, second = result["comparisons"]
    assert (first["verdict"], second["verdict"], result["verdict"]) == ("better", "worse", "worse")
    assert first["interval"][0] < alone[0] < alone[1] < first["interval"][1]
    assert (first["baseline"]["label"], second["candidate"]["label"]) == ("old", "other")
    assert main([*SIDES, "--side", "c", "--report", "three.html"]) == 1
    assert Path("three.html").read_text("utf-8").count('<p class="verdict') == 2


@pytest.mark.parametrize("kind", ["pdf", "PNG", "svg", "csv", "html"])
def test_a_report_is_what_its_name_says_and_names_stay_text(kind):
    for side, level in (("a", 1), ("b", 2)):
        write_sweep(Path(side), [level, level + 0.1, level + 0.2], behavior=file_name(NAME))
    path = Path(f"figure.{kind}")

    assert main([*SIDES, "--label", "@base", "_new", "--report", str(path)]) == 0

    if kind == "pdf":
        assert path.read_bytes().startswith(b"%PDF-") and b"/Type3" not in path.read_bytes()
    elif kind == "PNG":
        with Image.open(path) as image:
            assert (image.format, image.width) == ("PNG", 990)
    elif kind == "svg":
        assert {NAME, "@base (n = 3)", "_new (n = 3)"} <= set(ElementTree.parse(path).getroot().itertext())
    elif kind == "csv":
        rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
        assert len(rows) == 60 and {row["side"] for row in rows} == {"'@base", "_new"}
        assert (rows[0]["behavior"], rows[0]["step"], float(rows[0]["value"])) == (
            f"'{NAME}",
            "1000",
            pytest.approx(0.2),
        )
    else:
        assert NAME not in path.read_text("utf-8") and html.escape(NAME) in path.read_text("utf-8")


def test_both_builds_values_and_coefficients_share_charts():
    moving, still = learning(1.0), dict.fromkeys(learning(1.0), 0.5)
    old = {"Policy/Extrinsic Value Estimate": moving, "Policy/Entropy Coeff": moving}
    new = {"Policy/Extrinsic Value": moving, "Policy/Discrete Entropy Coeff": moving}
    write_sweep(Path("a"), [1, 2, 3], others=old)
    write_sweep(Path("b"), [1.5, 2.5, 3.5], others=new | {"Policy/Continuous Entropy Coeff": still})

    main([*SIDES, "--report", "page.html"])

    figures = Path("page.html").read_text("utf-8").split("<figcaption>")[3:]
    assert [each.partition("<")[0] for each in figures] == sorted(old)
    assert all("#0072b2" in each and "#d55e00" in each for each in figures)


def test_json_has_the_curves_on_request(capsys):
    two_builds()
    assert REWARD not in json.dumps(compare(capsys))
    curve = compare(capsys, "--curves")["candidate"]["runs"][0]["curves"][REWARD]
    assert dict(zip(curve["steps"], curve["values"])) == pytest.approx(learning(2.0))
