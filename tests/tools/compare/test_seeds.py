"""What counts as a seed, and which steps of it may be scored."""

import json
import math
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

from mlagents_tf import InputError, compare_runs
from mlagents_tf.tools.reports.plots import draw_curves
from tests.tools.compare.runs import REWARD, learning, table, table_of_0_13, write_events, write_sweep
from tests.tools.compare.test_comparison import BAD, GOOD, Page, command

COLLAPSED = {1000: 20, 2000: 40, 3000: -5}


def steps(first, last, value):
    return dict.fromkeys(range(first, last + 1, 1000), value)


@pytest.fixture
def baseline(tmp_path):
    return write_sweep(tmp_path / "baseline", GOOD)


@pytest.mark.parametrize(
    ("folder", "rewards"),
    [
        ("seed-6/Reach", COLLAPSED),
        ("seed-6/Reach", {1000: math.nan}),
        ("seed-6/Reach", learning(100) | {9000: math.nan, 10_000: math.nan}),
        ("seed-6.partial/results/seed-6/Reach", COLLAPSED),
    ],
    ids=["collapsed", "no reward", "diverged late", "failed in a sweep"],
)
def test_survivors_alone_are_never_equivalent_or_better(tmp_path, baseline, folder, rewards):
    candidate = write_sweep(tmp_path / "b", GOOD)
    write_events(candidate / folder, rewards, started=5)
    poor, rich = write_sweep(tmp_path / "poor", BAD), write_sweep(tmp_path / "rich", [200, 201, 202])

    assert compare_runs(baseline, candidate).verdict == "inconclusive"
    assert compare_runs(candidate, baseline).verdict == "inconclusive"
    assert compare_runs(poor, candidate).verdict == "inconclusive"
    assert compare_runs(rich, candidate).verdict == "worse"


def test_seeds_that_stop_before_anyone_learns_do_not_make_the_sides_equivalent(tmp_path):
    for seed in range(5):
        whole = steps(1000, 3000, -1) | steps(4000, 10_000, 1)
        write_events(tmp_path / "a" / f"seed{seed}", whole, started=seed)
        write_events(
            tmp_path / "b" / f"seed{seed}", whole if seed < 2 else steps(1000, 3000, -1), started=seed
        )

    assert compare_runs(tmp_path / "a", tmp_path / "b").verdict == "inconclusive"


def test_a_seed_that_was_stopped_at_the_others_return_changes_no_verdict(tmp_path, baseline):
    write_events(baseline / "seed-6" / "Reach", steps(1000, 6000, 100), started=5)

    assert compare_runs(baseline, write_sweep(tmp_path / "b", GOOD)).verdict == "equivalent"
    assert compare_runs(baseline, write_sweep(tmp_path / "c", BAD)).verdict == "worse"


def test_every_output_names_the_seed_that_stopped(tmp_path, baseline, capsys):
    candidate = write_sweep(tmp_path / "b", GOOD)
    write_events(candidate / "seed-6" / "Reach", COLLAPSED)

    command(baseline, candidate, "--report", tmp_path / "page.html")
    for text in (capsys.readouterr().out, Page(tmp_path / "page.html").text):
        assert "1 of the candidate's seeds stopped early" in text
    command(baseline, candidate, "--json")
    assert json.loads(capsys.readouterr().out)["candidate"]["stopped_early"] == [
        {"path": str(candidate / "seed-6" / "Reach"), "step": 3000, "last_return": -5, "left_out": True}
    ]


@pytest.mark.parametrize("rewards", [steps(20_000, 30_000, 100), {20_000: 100, 40_000: 100}])
def test_a_run_that_begins_after_another_ends_has_no_return_to_compare(tmp_path, baseline, rewards):
    with pytest.raises(InputError, match="first return at step 20,000"):
        compare_runs(baseline, write_events(tmp_path / "late", rewards))


def test_steps_before_a_log_begins_are_not_scored_timed_or_drawn(tmp_path):
    whole = write_events(tmp_path / "whole", learning(100))
    late = write_events(tmp_path / "late", steps(7000, 10_000, 100))

    comparison = compare_runs(whole, late, thresholds=[50])

    assert comparison.area_difference.value == 0
    report = comparison.to_dict()
    assert report["first_step"] == 6000
    assert report["candidate"]["thresholds"] == [{"return": 50, "steps": None, "seconds": None, "reached": 1}]
    axes = Figure().subplots()
    draw_curves(axes, [group.runs[0].reward for group in comparison.groups.values()], by="steps", color="k")
    assert axes.lines[0].get_xdata()[0] == 7000


@pytest.mark.parametrize("folder", ["run", "run-continued"])
@pytest.mark.parametrize("release", ["0.13", "0.15", "1.1"])
def test_a_continuation_is_the_same_seed(tmp_path, release, folder):
    text, second, others = table(summary_freq=1000), steps(4000, 5000, 9), None
    if release == "0.13":
        text = table_of_0_13(learning_rate=1.0, max_steps=10_000)
        second, others = steps(1000, 2000, 9), {"Policy/Learning Rate": {1000: 0.65, 2000: 0.55}}
    elif release == "1.1":
        text = ["\tsummary_freq:\t1000"]
    files = [
        write_events(tmp_path / folder, second, started=2000, text=text, others=others),
        write_events(tmp_path / "run", {1000: 0, 2000: 4, 3000: 8}, text=text),
    ]

    for given in (files, tmp_path, [tmp_path, *files]):
        (run,) = compare_runs(given, given).baseline.runs
        assert list(run.reward.steps) == [1000, 2000, 3000, 4000, 5000]


def test_a_missing_launch_is_named(tmp_path):
    for started, first in ((1, 1000), (2, 9000)):
        write_events(tmp_path, steps(first, first + 1000, 1), started=started, text=table(summary_freq=1000))

    assert "No log covers steps 2,000 to 9,000" in compare_runs(tmp_path, tmp_path).notes[0]


def test_each_continuation_joins_its_own_seed(tmp_path):
    for seed in (1, 2, 3):
        write_events(tmp_path / f"s{seed}" / "Ball", steps(1000, 3000, seed), started=seed)
        write_events(tmp_path / f"s{seed}-more" / "Ball", steps(4000, 6000, seed), started=900 - seed)

    assert [set(run.reward.values) for run in compare_runs(tmp_path, tmp_path).baseline.runs] == [
        {1},
        {2},
        {3},
    ]


def test_fresh_launches_gathered_in_one_folder_are_seeds_when_named_one_by_one(tmp_path):
    files = [write_events(tmp_path, learning(final), started=1000 * final) for final in GOOD]

    assert list(compare_runs(files, files).baseline.final_returns) == GOOD


@pytest.mark.parametrize("copy", ["seed-1-backup/Reach", "seed-1/best", "seed-1/best/Reach"])
@pytest.mark.parametrize("points", [3, 10])
def test_a_users_copy_is_no_seed_and_no_behavior(baseline, copy, points):
    (baseline / "seed-1" / "configuration.yaml").write_text("behaviors: {Reach: {}}")
    (baseline / "seed-1" / "Reach" / "Reach-5000.onnx").touch()
    write_events(baseline / copy, dict(list(learning(GOOD[0]).items())[:points]))

    comparison = compare_runs(baseline, baseline)

    assert [run.path.parts[-2:] for run in comparison.baseline.runs] == [
        (f"seed-{n}", "Reach") for n in range(1, 6)
    ]
    assert comparison.verdict == "equivalent"


def test_a_csv_named_beside_its_event_files_is_no_second_seed(tmp_path):
    write_events(tmp_path / "a_Ball", {1000: math.nan, 2000: 0.7}, others={"Entropy": {1000: 2, 2000: 1}})
    (tmp_path / "a_Ball.csv").write_text(f"Steps,Entropy,{REWARD}\n2000,1,0.7\n")
    given = sorted(tmp_path.iterdir(), reverse=True)

    assert [run.path.name for run in compare_runs(given, given).baseline.runs] == ["a_Ball"]


def test_pooling_runs_of_different_settings_is_said_even_if_the_other_side_recorded_none(tmp_path, baseline):
    for seed, rate in enumerate([0.1, 0.1, 0.5]):
        run = tmp_path / "b" / f"seed-{seed}"
        write_events(run / "Reach", learning(100 + seed), text=table(learning_rate=rate))
        (run / "configuration.yaml").write_text(f"environment_parameters: {{mass: {1 + seed // 2}}}")

    comparison = compare_runs(baseline, tmp_path / "b")

    assert any("candidate" in note and "learning_rate is 0.1 or 0.5" in note for note in comparison.notes)
    assert list(comparison.to_dict()["candidate"]["mixed_settings"]) == [
        "learning_rate",
        "environment_parameters",
    ]
    assert comparison.settings == [("learning_rate", ["not recorded"], ["0.1", "0.5"])]
    shutil.rmtree(tmp_path / "b" / "seed-2")
    assert compare_runs(baseline, tmp_path / "b").notes == []


@pytest.mark.parametrize("seeds", [1, 5])
def test_noise_gives_no_thresholds_and_a_candidate_that_learned_gives_its_own(tmp_path, seeds):
    random = np.random.default_rng(0)
    for seed in range(seeds):
        noise = {step: random.normal(0, 0.05) for step in range(500, 10_001, 500)}
        write_events(tmp_path / "flat" / f"seed{seed}", noise | {500: -0.03, 10_000: 0.03})
    learned = write_events(tmp_path / "learned", {1000: 0} | steps(2000, 10_000, 100))

    assert compare_runs(tmp_path / "flat", tmp_path / "flat").thresholds == []
    comparison = compare_runs(tmp_path / "flat", learned)
    assert comparison.thresholds == [50, 90, 99]
    assert "come from the candidate" in comparison.notes[-1]
