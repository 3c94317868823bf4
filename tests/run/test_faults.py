"""Bad data, failing players and behaviors that come late or finish early, through `train`."""

import signal
import subprocess
import threading
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from mlagents_tf import make_env
from mlagents_tf.cli.main import main
from mlagents_tf.core.errors import BadDataError, DivergedError, PlayerError
from mlagents_tf.core.types import PLAYER_SHIFT
from mlagents_tf.envs.unity.player.launcher import program_path
from mlagents_tf.envs.unity.transport import workers
from tests.envs.unity.players import free_ports, make_player, read_episodes
from tests.run.runs import RECALL, Pair, disturbed, listed, saved_step, section, summaries, train, tree


@pytest.fixture
def train_with_player(tmp_path):
    def train_with_player(switches, *overrides, **options):
        build = make_player(tmp_path / "player", "recall?agents=4&delay=3", *switches)
        return train(tmp_path / "run", f"base_port={free_ports()}", *overrides, env=build, **options)

    return train_with_player


def spoiling(field, value):
    def spoil(report):
        getattr(report.steps["Recall?team=0"], field)[-1] = value

    return spoil


@pytest.mark.parametrize(
    ("switch", "message"),
    [
        ("--nan-obs-after", r"Recall.*agent \d+.*sensor 0.*NaN"),
        ("--nan-reward-after", r"Recall.*agent \d+.*reward is NaN"),
        ("--resize-obs-after", r"(?i)Recall.*agent \d+.*sensor 0.*37"),
    ],
)
def test_bad_data_stops_the_run_at_once_and_saves_it(train_with_player, tmp_path, switch, message):
    with pytest.raises(BadDataError, match=message):
        train_with_player([switch, 74])

    assert saved_step(tmp_path / "run/Recall") == 64 and (tmp_path / "run/Recall.onnx").exists()


def test_a_run_resumes_after_an_infinite_observation(tmp_path):
    with pytest.raises(BadDataError, match=r"agent 3: the observation of sensor 0 \(signals\) is infinite"):
        train(tmp_path / "run", "normalize=true", env=disturbed(RECALL, {10: spoiling("vector", np.inf)}))
    assert saved_step(tmp_path / "run/Recall") == 32

    train(tmp_path / "run", "normalize=true", resume=True)

    assert saved_step(tmp_path / "run/Recall") == 112
    assert set(summaries(tmp_path / "run/Recall")["Environment/Episode Length"].values()) == {3}


def test_a_diverging_run_keeps_its_last_checkpoint_and_model_and_sends_no_bad_action(tmp_path):
    build = make_player(tmp_path / "player", "recall-continuous?agents=4&delay=3")
    train(tmp_path / "run", "max_steps=1", env="task:recall-continuous?agents=4&delay=3")
    model = (tmp_path / "run/Recall.onnx").read_bytes()

    with pytest.raises(DivergedError, match=r"Recall, at step 64: .*learning_rate"):
        train(tmp_path / "run", "learning_rate=1e30", f"base_port={free_ports()}", env=build, resume=True)

    assert listed(tmp_path / "run/Recall") == ["model-16.ckpt"]
    assert (tmp_path / "run/Recall.onnx").read_bytes() == model
    assert {row["bad_actions"] for row in read_episodes(tmp_path / "player")} == {"0"}


@pytest.mark.filterwarnings("ignore:overflow")
def test_without_a_checkpoint_it_saves_its_weights_but_not_the_reward_that_overflowed(tmp_path):
    with pytest.raises(DivergedError, match="loss or its gradient is no longer finite"):
        train(tmp_path / "run", env=disturbed(RECALL, {2: spoiling("reward", 1e30)}))
    assert saved_step(tmp_path / "run/Recall") == 64

    train(tmp_path / "run", "max_steps=130", resume=True)

    assert saved_step(tmp_path / "run/Recall") == 144


@pytest.mark.parametrize("switch", ["--crash-after", "--quit-after"])
@pytest.mark.slow
def test_a_failed_player_is_restarted_and_its_episodes_dropped(train_with_player, tmp_path, caplog, switch):
    switches = [switch, 42, "--fault-once", tmp_path / "once"]

    result = train_with_player(switches, "numerics=corrected", "time_horizon=1")

    assert result.steps == {"Recall": 104} and caplog.text.count("Restarting it") == 1
    assert set(summaries(tmp_path / "run/Recall")["Environment/Episode Length"].values()) == {4}
    in_mid_episode = tree(tmp_path / "run/Recall")["behavior"]["trainer"]["carried"]["ids"]
    assert (in_mid_episode >> PLAYER_SHIFT).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("limits", "restarts"), [((), 1), (("restarts_rate_limit_n=-1", "max_lifetime_restarts=2"), 2)]
)
def test_past_the_restart_limits_the_run_saves_and_fails(train_with_player, tmp_path, limits, restarts):
    with pytest.raises(PlayerError, match=r"--max-lifetime-restarts.*--restarts-rate-limit-n.*Player-0.log"):
        train_with_player(["--crash-after", 26], *limits)

    assert saved_step(tmp_path / "run/Recall") == 16 * (1 + restarts)
    assert (tmp_path / "run/Recall.onnx").exists()


def test_ctrl_c_does_not_wait_for_a_player_that_hangs(train_with_player, tmp_path):
    ended = threading.Event()

    def interrupt_once_it_hangs():
        while not ended.wait(0.05):
            if (tmp_path / "hangs").exists():
                time.sleep(0.2)
                return signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_hangs).start()
    try:
        result = train_with_player(
            ["--hang-after", 42, "--fault-once", tmp_path / "hangs"], "timeout_wait=3000"
        )
    finally:
        ended.set()

    assert result.interrupted and saved_step(tmp_path / "run/Recall") == 32


def test_stopping_the_editor_is_an_ordinary_end(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "EDITOR_PORT", port := free_ports())
    build = make_player(tmp_path / "player", "recall?agents=4&delay=3", "--quit-after", 42)
    env = make_env(None)

    with (
        subprocess.Popen([program_path(Path(build)), "--mlagents-port", str(port)]),
        closing(env),
    ):
        monkeypatch.setattr("mlagents_tf.envs.opening.make_env", lambda *_, **__: env)
        assert (
            main(["train", "--results-dir=.", "--run-id=run", "--engine=feed", "--set=hidden_units=4"]) == 0
        )

    output, messages = capsys.readouterr()
    assert output == f"The model of Recall is {Path('run/Recall.onnx')}\n"
    assert "left Play mode" in messages and "error" not in messages.lower()
    assert saved_step(tmp_path / "run/Recall") == 32 and (tmp_path / "run/Recall.onnx").exists()


def test_a_late_behavior_trains_on_the_configs_defaults(train_with_player, tmp_path, caplog):
    document = {"default_settings": section(), "behaviors": {"Recall": {"max_steps": 50}}}

    result = train_with_player(["--late-behavior-after", 30], document=document)

    assert result.steps == {"Recall": 64, "Late": 112} and list(result.models) == ["Recall", "Late"]
    assert "no section for the behavior Late" in caplog.text
    assert "Late:" in (tmp_path / "run/configuration.yaml").read_text()


@pytest.mark.parametrize(
    "document",
    [
        {"behaviors": {"Recall": section()}},
        {"Recall": {"trainer": "ppo", "max_steps": 100, "hidden_units": 4}},
    ],
    ids=["nested", "flat"],
)
@pytest.mark.slow
def test_without_defaults_it_does_not_prolong_the_run(train_with_player, caplog, document):
    result = train_with_player(["--late-behavior-after", 30], document=document)

    assert result.steps["Recall"] == 112 and 0 < result.steps["Late"] < 112 and "Late" in result.models
    assert "until the others finish" in caplog.text


@pytest.mark.slow
def test_a_finished_behavior_plays_on_and_keeps_nothing(tmp_path):
    document = {
        "default_settings": section(),
        "behaviors": {"Recall": {"max_steps": 1}, "Reach": {"max_steps": 420}},
    }
    held = []
    measure = lambda _: held.append(tracemalloc.get_traced_memory()[0])  # noqa: E731
    events = {
        100: lambda _: tracemalloc.start(),
        150: measure,
        400: measure,
        401: lambda _: tracemalloc.stop(),
    }
    env = disturbed(Pair("task:recall?agents=200&delay=3", "task:reach?agents=1"), events)

    result = train(
        tmp_path / "run", "buffer_size=2000", "checkpoint_interval=150", env=env, document=document
    )

    assert result.steps["Recall"] == 800 and result.steps["Reach"] > 420
    assert (
        held[1] - held[0] < 700_000
    )  # Its observations in between are 250 * 200 * 36 * 4 = 7,200,000 bytes.
    assert listed(tmp_path / "run/Recall") == ["model-800.ckpt"]
