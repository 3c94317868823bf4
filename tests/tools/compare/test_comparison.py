import json
import sys
from html.parser import HTMLParser

import pytest

from mlagents_tf import InputError, compare_runs
from mlagents_tf.cli.main import main
from mlagents_tf.core.names import file_name
from tests.tools.compare.runs import learning, table, table_of_0_13, write_events, write_sweep

GOOD, BAD = [98, 99, 100, 101, 102], [78, 79, 80, 81, 82]


def command(baseline, candidate, *flags):
    return main(["compare", "--baseline", str(baseline), "--candidate", str(candidate), *map(str, flags)])


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict", "status"),
    [
        (GOOD, BAD, "worse", 1),
        (BAD, GOOD, "better", 0),
        (GOOD, GOOD, "equivalent", 0),
        ([100], [1], "inconclusive", 0),
    ],
)
def test_only_worse_fails_the_command(tmp_path, capsys, baseline, candidate, verdict, status):
    sweeps = write_sweep(tmp_path / "a", baseline), write_sweep(tmp_path / "b", candidate)

    assert command(*sweeps, "--json") == status
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict


def test_the_figures_are_those_worked_by_hand(tmp_path):
    comparison = compare_runs(
        write_sweep(tmp_path / "a", GOOD), write_sweep(tmp_path / "b", BAD), thresholds=[59, 90]
    ).to_dict()

    assert comparison["difference"] == pytest.approx(-20)
    assert comparison["interval"] == pytest.approx((-22.776, -17.224), abs=1e-3)
    assert comparison["margin"] == pytest.approx(5)
    assert comparison["baseline"]["area_under_curve"]["mean"]["value"] == pytest.approx(80)
    assert comparison["probability_of_improvement"]["value"] == 0
    assert comparison["baseline"]["thresholds"][0] == {
        "return": 59,
        "steps": 3000,
        "seconds": 30,
        "reached": 5,
    }
    assert comparison["candidate"]["thresholds"][1] == {
        "return": 90,
        "steps": None,
        "seconds": None,
        "reached": 0,
    }


@pytest.mark.parametrize("flags", [("--margin", "25%"), ("--margin", "0.25"), ("--absolute-margin", "25")])
def test_a_wider_margin_makes_a_drop_equivalent(tmp_path, capsys, flags):
    assert command(write_sweep(tmp_path / "a", GOOD), write_sweep(tmp_path / "b", BAD), *flags) == 0
    assert "Verdict: equivalent" in capsys.readouterr().out


def test_scene_steps_need_the_agent_count_and_are_then_converted(tmp_path):
    old = write_events(tmp_path / "old", {1000: 0, 2000: 100}, text=table_of_0_13())
    new = write_events(tmp_path / "new", {12_000: 100, 24_000: 100}, text=table(summary_freq=12_000))

    with pytest.raises(InputError, match="--agents"):
        compare_runs(old, new)
    comparison = compare_runs(old, new, agents=12)

    assert [group.time_to_threshold(99).steps for group in comparison.groups.values()] == [24_000, 12_000]
    assert comparison.settings == []


def test_a_longer_run_gets_no_credit_for_its_extra_steps(tmp_path):
    short = write_events(tmp_path / "short", {10: 1, 20: 2})
    long = write_events(tmp_path / "long", {5: 0, 10: 2, 20: 2, 40: 9})

    comparison = compare_runs(short, long)

    assert comparison.difference == comparison.area_difference.value == 0
    assert "up to step 20" in comparison.notes[0]


def test_a_seed_that_was_cut_off_does_not_shorten_the_others(tmp_path):
    write_events(tmp_path / "a" / "seed-6" / "Reach", {1000: 0})

    comparison = compare_runs(write_sweep(tmp_path / "a", GOOD), write_sweep(tmp_path / "b", GOOD))

    assert (len(comparison.baseline.runs), comparison.baseline.end) == (5, 10_000)
    assert "seed-6" in comparison.notes[0]


def test_a_run_given_twice_is_one_seed(tmp_path):
    good, bad = write_sweep(tmp_path / "a", [100]), write_sweep(tmp_path / "b", [1])

    assert compare_runs([good] * 5, [bad] * 5).verdict == "inconclusive"


def test_several_behaviors_are_never_pooled(tmp_path):
    for behavior, finals in (("Goalie", GOOD), ("Striker", BAD)):
        baseline = write_sweep(tmp_path / "a", GOOD, behavior)
        candidate = write_sweep(tmp_path / "b", finals, behavior)

    with pytest.raises(InputError, match=r"Goalie, Striker.*--behavior"):
        compare_runs(baseline, candidate)
    assert compare_runs(baseline, candidate, behavior="Goalie").verdict == "equivalent"
    assert compare_runs(baseline, candidate, behavior="Striker").verdict == "worse"


def test_settings_are_matched_across_the_two_forms(tmp_path):
    flat = table(
        trainer="ppo",
        batch_size=64,
        max_steps="5.0e4",
        use_recurrent=False,
        memory_size=256,
        reward_signals={"extrinsic": {"gamma": 0.99}},
    )
    nested = (
        "\ttrainer_type:\tppo\n\thyperparameters:\t\n\t  batch_size:\t128\n\tnetwork_settings:\t\n"
        "\t  memory:\tNone\n\treward_signals:\t\n\t  extrinsic:\t\n\t    gamma:\t0.9\n\tmax_steps:\t50000\n"
        "\tthreaded:\tFalse"
    )

    comparison = compare_runs(
        write_events(tmp_path / "a", {1: 1}, text=flat), write_events(tmp_path / "b", {1: 1}, text=[nested])
    )

    assert comparison.settings == [
        ("batch_size", ["64"], ["128"]),
        ("reward_signals.extrinsic.gamma", ["0.99"], ["0.9"]),
    ]


@pytest.mark.parametrize("name", ["missing", "empty"])
def test_a_path_without_runs_is_bad_input(tmp_path, caplog, name):
    (tmp_path / "empty").mkdir()

    assert command(tmp_path / name, write_events(tmp_path / "b", learning(1))) == 2
    assert str(tmp_path / name) in caplog.text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(tmp_path, capsys):
    name = "<script>alert(1)</script> [/red] {{7*7}} $\\x$ 走廊"
    markup = "&lt;img src=x&gt;" if sys.platform == "win32" else "<img src=x>"  # It names a folder.
    losses = {f"Losses/{name}": learning(1)}
    sweeps = [
        write_sweep(tmp_path / side, finals, file_name(name), others=losses, text=table(note=side))
        for side, finals in ((markup, GOOD), ("[bold]b", BAD))
    ]

    assert command(*sweeps, "--report", tmp_path / "report.html") == 1

    page, terminal = Page(tmp_path / "report.html"), capsys.readouterr().out
    assert page.tags.count("svg") == 3  # Return by steps and by time, and the loss.
    assert not {"script", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert f"{name}: against" in page.text
    assert markup in page.text
    assert name in terminal
    assert "[bold]b" in terminal
