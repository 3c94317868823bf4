import json
import sys
from itertools import accumulate
from types import SimpleNamespace

import pytest

from benchmarks import peers, report, scaling, speed, timed_updates, variants
from benchmarks.arithmetic import update_operations
from benchmarks.processes import Memory, RunError, run
from benchmarks.runs import TRAINERS, LoggedEpisode, Measurement, merge_logs, steady_rate
from benchmarks.workloads import WORKLOADS
from mlagents_tf.algorithms.optimizer import Optimizer
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.envs.make import make_env


def test_the_rate_leaves_out_the_first_quarter_and_what_follows_the_last_step():
    assert steady_rate([(10, 0), (25, 50), (60, 51), (100, 53), (112, 90)], 100) == 25


@pytest.mark.parametrize("readings", [[], [(10, 1)], [(30, 1), (40, 2)]])
def test_a_run_that_ended_early_has_no_rate(readings):
    with pytest.raises(RunError, match="too little"):
        steady_rate(readings, 100)


def test_the_steps_of_several_builds_add_up():
    def log(*lines):
        return [LoggedEpisode(steps, seconds, "Reach", 1, 0) for steps, seconds in lines]

    merged = merge_logs([log((0, 0), (40, 4)), log((0, 0), (6, 1), (10, 4))])

    assert [(each.steps, each.seconds) for each in merged[1:4]] == [(0, 0), (16, 1), (50, 4)]


def test_figures_follow_from_the_median_rates():
    rates = {"ours": [1, 3000, 9000], "0.15.1": [500], "1.1.0": [750], "limit": [6000]}
    rates |= {"ours-flat": [2250], "ours-torch": [1500]}
    runs = {name: [Measurement(rate, None, 50) for rate in repeats] for name, repeats in rates.items()}
    runs["in-process"] = [Measurement(4000, None, 50, milliseconds) for milliseconds in (1, 2, 9)]

    figures = report.summarize(WORKLOADS["ball-sac"], runs, peak_operations=1e9)

    assert (figures["ratio_to_faster_peer"], figures["share_of_limit"]) == (4, 0.5)
    assert figures["update_milliseconds"] == 2
    assert figures["arithmetic_milliseconds"] == pytest.approx(2 * 16 * 64 * (8 + 64) * 64 / 1e6)
    table = report.markdown({"ball-sac": figures}, TRAINERS)
    assert (
        "| ball-sac | 3,000 | 500 | 2,250 | 750 | 1,500 | 6,000 | 4,000 | 1,272 | 4.00 | 3.00 | 2.00 | 50% |"
        in table
    )


def test_an_update_is_timed_as_its_share_of_a_call(tmp_path, monkeypatch):
    def train(argv):
        for count in (1, 8):
            Optimizer.update_each(None, {}, 0, count)
        return 0

    clock = iter([0, 5, 10, 10.016])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Optimizer, "update_each", lambda self, batch, step, count: [{}] * count)
    monkeypatch.setattr(timed_updates, "run_command", train)
    monkeypatch.setattr(timed_updates, "time", SimpleNamespace(perf_counter=clock.__next__))

    assert timed_updates.main([]) == 0
    assert float(timed_updates.RESULT_FILE.read_text()) == pytest.approx(2)


def test_a_failed_process_points_to_its_output(tmp_path):
    with pytest.raises(RunError, match=r"exit status 3; see .*output\.log"):
        run([sys.executable, "-c", "print('why'); raise SystemExit(3)"], tmp_path)

    assert (tmp_path / "output.log").read_text() == "why\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_private_memory_counts_what_a_process_fills(tmp_path):
    cost = run([sys.executable, "-c", "import time; held = b'x' * 80_000_000; time.sleep(1)"], tmp_path)

    assert 80 < max(memory.private_megabytes for memory in cost.memory) < 100


def test_memory_at_a_step_is_the_highest_of_the_tenth_before_it():
    readings = [(step, Memory(0, size)) for step, size in ((80, 900), (91, 510), (99, 500), (101, 800))]

    assert scaling.memory_at(readings, 100) == 510
    with pytest.raises(RunError, match="not read near step 50"):
        scaling.memory_at(readings, 50)


@pytest.mark.parametrize("growth", scaling.growths(), ids=lambda each: f"{each.workload}-{each.what}")
def test_a_grown_workload_is_ten_times_as_large_and_states_its_work(growth):
    def sizes(workload):
        settings = config_from_mapping(workload.config()).for_behavior(workload.behavior)
        (steps,) = (env := make_env(workload.env)).reset().steps.values()
        work = update_operations(settings, *env.specs.values()) / workload.steps_per_update
        size = {
            "agents": len(steps.reward),
            "buffer": workload.buffer_size,
            "sequence": workload.sequence_length,
        }
        return size[growth.what], work

    size, work = sizes(WORKLOADS[growth.workload])

    assert sizes(growth.grown) == pytest.approx((10 * size, growth.work * work))


def test_blocks_are_paired_as_on_and_off():
    block = variants.BLOCK_STEPS
    step_seconds = [9] * block + [3] * block + [2] * block + [5] * block + [4] * block + [7] * (block + 1)

    assert variants.block_pairs(list(accumulate(step_seconds))) == [
        (2 * block, 3 * block),
        (4 * block, 5 * block),
    ]


def test_a_ready_peer_is_reused(tmp_path, monkeypatch):
    (tmp_path / "legacy").mkdir()
    (tmp_path / "legacy/.ready").touch()
    monkeypatch.setenv("PEERS_DIR", str(tmp_path))

    assert peers.install("legacy") == tmp_path / "legacy/bin/mlagents-learn"
    assert [path.name for path in (tmp_path / "legacy").iterdir()] == [".ready"]


def test_the_limit_is_measured_through_a_real_player(tmp_path, capsys):
    status = speed.main(["--workloads", "hallway-sac", "--trainers", "limit", "--out", str(tmp_path)])

    document = json.loads((tmp_path / "speed.json").read_text())
    assert (status, document["failures"], document["geometric_mean_ratio"]) == (0, [], None)
    assert list(document["workloads"]["hallway-sac"]["steps_per_second"]) == ["limit"]
    assert capsys.readouterr().out == (tmp_path / "speed.md").read_text()
