"""Periodic evaluation, the best checkpoint and the target reward."""

import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mlagents_tf
from mlagents_tf.cli.main import main
from tests.api.scenes import Coin, Corridor
from tests.run.runs import LSTM, RECALL, Pair, contents, summaries, tensors, train

REWARD = "Environment/Cumulative Reward"


def peaking(step):
    """Twenty episodes return 6, of which 19 fall in the second summary. The others return 2."""
    return 3.0 if 20 < step <= 40 else 1.0


def test_the_best_summary_keeps_its_checkpoint_and_model(tmp_path):
    result = train(tmp_path, "keep_best=true", "max_steps=130", env=Corridor(peaking))

    best = tmp_path / "Corridor/best"
    assert result.reward_history["Corridor"] == [
        (40, 2.0),
        (80, pytest.approx(5.8)),
        (120, pytest.approx(2.2)),
    ]
    assert result.best_models == {"Corridor": best / "Corridor.onnx"}
    assert [path.name for path in best.glob("*.index")] == ["model-80.ckpt.index"]
    kept, model = mlagents_tf.load_policy(best), mlagents_tf.load_policy(best / "Corridor.onnx")
    observations = [np.ones((1, 3))]
    assert kept.predict(observations)[0].continuous == pytest.approx(
        model.predict(observations)[0].continuous
    )
    assert mlagents_tf.load_policy(tmp_path).step == 132

    events = EventAccumulator(str(tmp_path / "Corridor"), {"histograms": 0}).Reload()
    histogram = events.Histograms(f"{REWARD}_hist")[1].histogram_value
    assert (histogram.num, histogram.min, histogram.max) == (20, 2.0, 6.0)
    speeds = events.Scalars("Performance/Steps per Second")
    assert [each.step for each in speeds] == [40, 80, 120]
    assert speeds[2].value == pytest.approx(40 / (speeds[2].wall_time - speeds[1].wall_time), rel=0.5)


def test_a_run_stops_at_its_target(tmp_path):
    result = train(tmp_path, "target_reward=5", "max_steps=1000", env=Corridor(peaking))

    assert (result.stop_reason, result.steps, result.best_models) == ("target_reward", {"Corridor": 80}, {})


@pytest.mark.slow
def test_the_best_outlasts_a_resume_and_force_removes_only_ours(tmp_path):
    (mine := tmp_path / "Corridor/best").mkdir(parents=True)
    for path in (mine / "Corridor.onnx", tmp_path / "Corridor/best.onnx", tmp_path / "best.onnx"):
        path.write_text("mine")
    train(tmp_path, "keep_best=true", env=Corridor(peaking))
    shutil.copytree(ours := tmp_path / "Corridor/best-2", copy := tmp_path / "Corridor/best-3")

    train(tmp_path, "keep_best=true", "max_steps=170", env=Corridor(), resume=True)
    assert contents(ours) == (before := contents(copy))

    (ours / "notes.txt").write_text("mine")
    train(tmp_path, "max_steps=4", env=Corridor(), force=True)
    assert contents(ours) == {"notes.txt": b"mine"} and contents(copy) == before
    assert contents(mine) == {"Corridor.onnx": b"mine"} and len(list(tmp_path.rglob("best.onnx"))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("env", [RECALL, Coin])
def test_evaluations_change_nothing_that_is_learned(tmp_path, env):
    results = []
    for name, overrides in [("plain", ()), ("evaluated", ("eval_freq=45", "eval_deterministic=false"))]:
        np.random.seed(0)
        made = env if isinstance(env, str) else env()
        results.append(train(tmp_path / name, *LSTM, *overrides, env=made))

    (behavior,) = results[0].steps
    plain, evaluated = (each.folder / behavior for each in results)
    np.testing.assert_equal(tensors(plain), tensors(evaluated))
    points = results[1].evaluations[behavior]
    assert [step // 45 for step, _ in points] == [1, 2]
    assert summaries(evaluated)["Evaluation/Cumulative Reward"] == pytest.approx(dict(points))
    assert mlagents_tf.load_policy(evaluated / "best").step == max(points, key=lambda each: each.reward).step


@pytest.mark.slow
def test_with_evaluations_only_they_count_towards_the_target(tmp_path):
    exams = iter([0.0, 1.0, 5.0])  # The first only checks that the environment fits.

    def exam():
        pay = next(exams)
        return Corridor(lambda _: pay)

    result = train(tmp_path, "target_reward=9", "max_steps=999", env=Corridor(lambda _: 50.0), eval_env=exam)

    assert result.evaluations == {"Corridor": [(40, 2.0), (80, 10.0)]}
    assert result.stop_reason == "target_reward"


@pytest.mark.slow
def test_an_environment_that_cannot_be_copied_is_scored_by_its_summaries(tmp_path, caplog):
    result = train(tmp_path, "eval_freq=10", env=Corridor(peaking))

    assert "Corridor is not evaluated" in caplog.text and result.evaluations == {"Corridor": []}
    assert mlagents_tf.load_policy(result.best_models["Corridor"].parent).step == 80


@pytest.mark.slow
def test_each_behavior_of_a_scene_is_evaluated_and_must_reach_its_target(tmp_path):
    targets = "behaviors.Recall.target_reward=-9", "behaviors.Goal.target_reward=9"

    result = train(tmp_path, *targets, "eval_freq=60", env=lambda: Pair(RECALL, "task:goal?agents=4"))

    assert result.steps["Goal"] > 100
    assert all(result.evaluations.values()) and set(result.best_models) == {"Recall", "Goal"}


@pytest.mark.slow
def test_the_command_line_evaluates_a_second_copy_of_a_build(tmp_path, capsys):
    from mlagents_tf.tools.sweep.processes import free_ports

    assert main(["player", RECALL, "--out", str(tmp_path / "build")]) == 0
    build = capsys.readouterr().out.strip()
    flags = ["--eval-freq=30", "--eval-episodes=4", "--target-reward=-1", f"--base-port={free_ports(1)}"]

    assert main(["train", "--env", build, f"--results-dir={tmp_path}", "--engine=feed", *flags]) == 0

    assert (
        f"The best model of Recall is {tmp_path / 'ppo/Recall/best/Recall.onnx'}" in capsys.readouterr().out
    )
    assert list(summaries(tmp_path / "ppo/Recall")["Evaluation/Episode Length"].items()) == [(32, 4)]
