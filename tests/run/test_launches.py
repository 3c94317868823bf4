"""The record of each launch, the console's log, and what `inspect` and `config` make of a run."""

import json
import logging
import platform
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from mlagents_tf.cli.main import main
from mlagents_tf.config.load import load_config
from mlagents_tf.run.storage.launches import build_hash
from tests.run.runs import config, train
from tests.tools.compare.runs import learning, table_of_0_13, write_events


def launches(run):
    return json.loads((run / "run_logs" / "launches.json").read_bytes())["launches"]


def test_each_launch_is_recorded_and_inspect_tells_of_them(tmp_path, caplog, capsys):
    caplog.set_level(logging.INFO, "mlagents_tf")
    run = tmp_path / "run"
    step = train(run, "corrections.D18=true").steps["Recall"]
    last_step = train(run, "corrections.D18=true", "max_steps=130", resume=True).steps["Recall"]

    first, second = launches(run)
    assert (first["seed"], first["engine"], first["resumed"]) == (1, "feed", False)
    assert {"tensorflow": tf.__version__, "python": platform.python_version()}.items() <= first[
        "versions"
    ].items()
    record = second["behaviors"]["Recall"]
    assert (record["first_step"], record["last_step"]) == (step, last_step)
    assert record["began_from"].endswith(f"model-{step}.ckpt")
    assert [change.split()[0].rpartition(".")[2] for change in second["changed_settings"]] == ["max_steps"]
    assert (run / "run_logs" / "console.log").read_text("utf-8").count("Recall: PPO") == 2

    assert main(["inspect", str(run)]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for fact in (f"PPO for {last_step} steps", "scheduled_epsilon_beta on", "batches of 16", "resumed once"):
        assert fact in text

    assert main(["config", str(run / "Recall")]) == 0
    Path("again.yaml").write_text(capsys.readouterr().out)
    wanted = config("corrections.D18=true", "max_steps=130").for_behavior("Recall")
    again = load_config("again.yaml").for_behavior("Recall")
    assert (again.switches, again.hyperparameters, again.max_steps) == (
        wanted.switches,
        wanted.hyperparameters,
        130,
    )


def test_a_damaged_record_is_set_aside(tmp_path):
    run = tmp_path / "run"
    train(run, "max_steps=10")
    (run / "run_logs" / "launches.json").write_text("{ my notes")
    train(run, "max_steps=40", resume=True)

    assert len(launches(run)) == 1
    assert [path.read_text() for path in run.glob("run_logs/launches-*.json")] == ["{ my notes"]


def test_a_builds_hash_follows_its_data_and_not_its_place_or_timers(tmp_path):
    (tmp_path / "a" / "Game_Data" / "ML-Agents").mkdir(parents=True)
    for name in ("Game.x86_64", "Game_Data/level0"):
        (tmp_path / "a" / name).write_text("1")
    copy, digest = shutil.copytree(tmp_path / "a", tmp_path / "b"), build_hash(tmp_path / "a" / "Game.x86_64")

    (copy / "Game_Data" / "ML-Agents" / "timers.json").write_text("{}")
    assert build_hash(copy / "Game.x86_64") == digest
    (copy / "Game_Data" / "level0").write_text("2")
    assert build_hash(copy / "Game.x86_64") != digest


def test_an_old_summary_gives_its_config_back_with_what_it_cannot_tell(tmp_path, capsys, caplog):
    signals = {"extrinsic": {"strength": 1.0, "gamma": 0.9}}
    cells = table_of_0_13(
        trainer="ppo", batch_size=64, max_steps="5.0e4", normalize=True, reward_signals=signals
    )
    write_events(tmp_path / "summaries" / "run_Ball", learning(1.0), text=cells)

    assert main(["config", str(tmp_path / "summaries")]) == 0

    Path("again.yaml").write_text(capsys.readouterr().out)
    settings = load_config("again.yaml").for_behavior("Ball")
    assert (settings.hyperparameters.batch_size, settings.max_steps) == (64, 50_000)
    assert settings.network_settings.normalize and settings.reward_signals["extrinsic"].gamma == 0.9
    assert "do not record the seed" in caplog.text and "count steps of the scene" in caplog.text


@pytest.mark.parametrize("sizes, message", [((), "no event file"), ((32, 64), "several runs of Ball")])
def test_a_folder_without_one_answer_is_refused(tmp_path, capsys, caplog, sizes, message):
    (folder := tmp_path / "summaries").mkdir()
    for size in sizes:
        write_events(
            folder / f"{size}" / "run_Ball", learning(1.0), text=table_of_0_13(trainer="ppo", batch_size=size)
        )

    assert main(["config", str(folder)]) == 2
    assert message in capsys.readouterr().err + caplog.text
