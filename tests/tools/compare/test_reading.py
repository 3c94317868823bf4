import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.compare.folders import find_runs
from mlagents_tf.tools.compare.logs import read_csv, read_events
from tests.tools.compare.runs import REWARD, learning, table, table_of_0_13, write_events, write_sweep

CSV = f"Steps,Policy/Entropy,{REWARD}\n1000,1.4,0.5\n2000,1.3,None\n3000,1.2,-2.5\n"


def only_run(path):
    (run,), _ = find_runs(path)
    return run


def points(path):
    reward = only_run(path).reward
    return dict(zip(reward.steps, reward.values))


def test_a_resumed_run_carries_on_and_its_clock_skips_the_pause(tmp_path):
    write_events(tmp_path, {10: 1, 20: 2}, started=999)
    write_events(tmp_path, {30: 3}, started=50_000)  # Its name sorts first.

    assert points(tmp_path) == {10: 1, 20: 2, 30: 3}
    assert list(only_run(tmp_path).reward.seconds) == [10, 20, 30]


def test_resuming_from_an_earlier_checkpoint_replaces_the_lost_stretch(tmp_path):
    write_events(tmp_path, {10: 1, 20: 2, 30: 3, 40: 4})
    write_events(tmp_path, {30: 7}, started=2000)

    assert points(tmp_path) == {10: 1, 20: 2, 30: 7}


def test_an_overwritten_run_keeps_nothing_of_the_first_even_with_another_interval(tmp_path):
    write_events(tmp_path, {10: 1, 20: 2, 30: 3, 90: 4})
    write_events(tmp_path, {25: 7}, started=2000, text=table(summary_freq=25))

    assert points(tmp_path) == {25: 7}
    assert "began again" in find_runs(tmp_path)[1][0]


@pytest.mark.parametrize(
    ("rate", "expected"),
    [(0.63, {1000: 0, 2000: 5, 3000: 9, 4200: 9}), (0.95, {1000: 9})],
    ids=["loaded at step 3200", "started afresh"],
)
def test_the_learning_rate_tells_where_a_0_13_launch_really_began(tmp_path, rate, expected):
    text = table_of_0_13(learning_rate=1.0, max_steps="1.0e4", learning_rate_schedule="linear")
    write_events(tmp_path, {1000: 0, 2000: 5, 3000: 9}, text=text)
    write_events(tmp_path, {1000: 9}, started=2000, text=text, others={"Policy/Learning Rate": {1000: rate}})

    assert points(tmp_path) == expected


@pytest.mark.parametrize(("reward", "steps"), [(8, [1000, 2000, 3000]), (1, [1000])])
def test_at_a_constant_rate_a_0_13_launch_that_starts_trained_was_loaded(tmp_path, reward, steps):
    text = table_of_0_13(learning_rate_schedule="constant")
    write_events(tmp_path, {1000: 0, 2000: 9}, text=text)
    write_events(tmp_path, {1000: reward}, started=2000, text=text)

    assert list(points(tmp_path)) == steps


@pytest.mark.parametrize(
    ("summary", "model", "scene_steps"),
    [
        ("./summaries/a_Ball", "./models/a-0/Ball", True),
        ("a_Ball", "./models/a-0/Ball", True),
        ("a_Ball", "./models/a/Ball", False),
        ("seed-0_Ball", "./models/seed-0/Ball", False),
    ],
)
def test_the_paths_in_the_settings_tell_which_steps_were_counted(tmp_path, summary, model, scene_steps):
    write_events(tmp_path, {1: 1}, text=table(summary_path=summary, model_path=model))

    assert only_run(tmp_path).counts_scene_steps == scene_steps
    assert only_run(tmp_path).behavior == "Ball"


@settings(derandomize=True, deadline=None, max_examples=150)
@given(cut=st.integers(0, 700), flipped=st.integers(0, 700))
def test_a_damaged_event_file_gives_only_points_that_were_written(tmp_path_factory, cut, flipped):
    rewards = {step: float(step) for step in range(1, 11)}
    path = write_events(tmp_path_factory.getbasetemp() / "damaged", rewards)
    content = bytearray(path.read_bytes())
    content[flipped % len(content)] ^= 0x10
    path.write_bytes(content[:cut])

    assert {(point.step, point.value) for point in read_events(path).scalars[REWARD]} <= set(rewards.items())


def test_a_file_cut_in_its_last_record_keeps_the_rest_and_says_so(tmp_path):
    path = write_events(tmp_path, {1: 1, 2: float("nan"), 3: 3, 4: 4})
    path.write_bytes(path.read_bytes()[:-5])

    assert points(tmp_path) == {1: 1, 3: 3}
    assert ["not finite" in note or "cut short" in note for note in find_runs(tmp_path)[1]] == [True, True]


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.replace("\n", "\r\r\n").encode(),
        CSV.encode("utf-8-sig"),
        CSV.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + CSV.replace(",", ";").replace(".", ",") + ";;\n").encode(),
        (CSV + "4000,1").encode(),
        CSV.replace("\n", ",checked\n").encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "run.csv").write_bytes(content)

    assert points(tmp_path) == {1000: 0.5, 3000: -2.5}


@pytest.mark.parametrize("row", ["4000,1,oops", "4.000,1,2", ",1,2", "4000,1,2,5"])
def test_a_bad_csv_row_is_named(tmp_path, row):
    (tmp_path / "run.csv").write_text(f"{CSV}{row}\n")

    with pytest.raises(InputError, match=r"run\.csv, line 5"):
        read_csv(tmp_path / "run.csv")


def test_the_order_of_a_csvs_columns_tells_0_13(tmp_path):
    start = "Steps,Policy/Entropy,Policy/Learning Rate"
    (tmp_path / "old.csv").write_text(f"{start},Policy/Extrinsic Reward,{REWARD}\n1,1,1,1,1\n")
    (tmp_path / "new.csv").write_text(f"{start},{REWARD},Policy/Extrinsic Reward\n1,1,1,1,1\n")

    assert read_csv(tmp_path / "old.csv").counts_scene_steps
    assert not read_csv(tmp_path / "new.csv").counts_scene_steps


def test_a_csv_that_repeats_event_files_is_not_a_second_seed(tmp_path):
    write_events(tmp_path / "a_Ball", {1: 1})
    (tmp_path / "a_Ball.csv").write_text(CSV)
    (tmp_path / "a_Ball" / "copy.csv").write_text(CSV)

    assert points(tmp_path) == {1: 1}


def test_a_sweeps_unfinished_seed_is_left_out(tmp_path):
    write_sweep(tmp_path, [1, 2, 3])
    shutil.move(tmp_path / "seed-2", tmp_path / "seed-2.partial")

    runs, notes = find_runs(tmp_path)

    assert [run.reward.values[-1] for run in runs if run.has_reward] == [1, 3]
    assert "seed-2.partial did not finish" in notes[0]


@pytest.mark.parametrize(
    ("folders", "behaviors"),
    [(["seed2", "seed10"], [None, None]), (["Goalie", "Striker"], ["Goalie", "Striker"])],
)
def test_bare_folders_are_seeds_if_only_their_numbers_differ(tmp_path, folders, behaviors):
    for name in folders:
        write_events(tmp_path / name, learning(1))

    assert [run.behavior for run in find_runs(tmp_path)[0]] == behaviors


def test_saved_settings_stand_in_where_the_events_have_none(tmp_path):
    write_events(tmp_path / "Ball", {1: 1})
    (tmp_path / "configuration.yaml").write_text("behaviors: {Ball: {hyperparameters: {batch_size: 7}}}")

    assert only_run(tmp_path).settings["batch_size"] == 7
