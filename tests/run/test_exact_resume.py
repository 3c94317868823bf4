"""One seed gives one run, however often it is stopped."""

import signal
import sys
from signal import SIGINT, SIGTERM

import numpy as np
import pytest

from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from tests.envs.unity.players import free_ports, make_player
from tests.marks import slow_among
from tests.run.runs import (
    LSTM,
    RECALL,
    Pair,
    assert_same_run,
    disturbed,
    section,
    sending,
    summaries,
    tensors,
    train,
    tree,
)

UNEVEN = "task:recall?agents=5&delay=4&jitter=9"
CONTINUOUS = "task:recall-continuous?agents=5&delay=4&jitter=9"
CURIOUS = ("curiosity.strength=0.1", "curiosity.encoding_size=4")
SELF_PLAY = ("self_play.save_steps=30", "self_play.swap_steps=25", "self_play.window=3")
LEGACY, CORRECTED = "numerics=0.15", "numerics=corrected"
LEGACY_PPO = (LEGACY, "corrections.D18=true")
"""Otherwise its epsilon and beta decay towards max_steps, whatever the schedule."""
DUEL = "task:duel?agents=8"
MAX_STEPS = None
CASES = {
    "ppo-0.15-lstm": ("ppo", UNEVEN, [SIGINT], (LEGACY, *LSTM, "burn_in_ratio=0.25", "normalize=true")),
    "ppo-corrected-burn-in": (
        "ppo",
        CONTINUOUS,
        [MAX_STEPS],
        (CORRECTED, *LSTM, "burn_in=3", "normalize=true"),
    ),
    "ppo-camera-curious": ("ppo", "task:look?agents=4", [SIGTERM], (CORRECTED, *CURIOUS)),
    "ppo-self-play-0.15": ("ppo", DUEL, [SIGINT, MAX_STEPS], (*LEGACY_PPO, *SELF_PLAY, "rules='0.15'")),
    "sac-0.15-curious": ("sac", UNEVEN, [MAX_STEPS], (LEGACY, "train_interval=2", *CURIOUS)),
    "sac-corrected-burn-in": ("sac", UNEVEN, [SIGTERM], (CORRECTED, *LSTM, "burn_in=3")),
    "sac-0.23-time-limits": ("sac", "task:reach?agents=2", [SIGINT], ("numerics=0.23", "normalize=true")),
    "sac-self-play": ("sac", DUEL, [MAX_STEPS], (CORRECTED, *SELF_PLAY, "team_change=50")),
}
SLOW = {
    "ppo-corrected-burn-in",
    "sac-0.15-curious",
    "sac-corrected-burn-in",
    "sac-self-play",
    "ppo-camera-curious",
    "ppo-0.15-lstm",
}


def assert_stops_change_nothing(folder, stops, *overrides, env, **options):
    """Each stop is a signal or MAX_STEPS. The resumed runs are not told the seed."""
    ((name, last),) = train(folder / "whole", *overrides, "max_steps=300", env=env, **options).steps.items()

    for stop in stops:
        if stop is MAX_STEPS:
            part = train(folder / "parts", *overrides, "max_steps=190", env=env, **options)
        else:
            stopping = disturbed(env, {23: sending(stop)})
            part = train(folder / "parts", *overrides, "max_steps=300", env=stopping, **options)
        assert part.interrupted == (stop is not MAX_STEPS) and 0 < part.steps[name] < last
        options |= {"resume": True, "seed": None}
    assert train(folder / "parts", *overrides, "max_steps=300", env=env, **options).seed == 1

    assert_same_run(folder / "whole" / name, folder / "parts" / name)


@pytest.mark.parametrize("case", slow_among(CASES, SLOW.__contains__))
def test_a_stopped_and_resumed_run_equals_an_unbroken_one(tmp_path, case):
    trainer, env, stops, overrides = CASES[case]

    assert_stops_change_nothing(tmp_path, stops, *overrides, trainer=trainer, env=env)

    if "self-play" in case:
        (league,) = tree(tmp_path / "parts/Duel")["run"]["self_play"]["leagues"].values()
        assert len(league["snapshots"]) == 3 and league["rating"] != 1200


@pytest.mark.slow
def test_so_does_one_on_the_compiled_engine(tmp_path, caplog):
    assert_stops_change_nothing(tmp_path, [SIGINT], env=CONTINUOUS, trainer="ppo", engine="compiled")

    assert "XLA failed" not in caplog.text


@pytest.mark.slow
def test_so_does_one_with_a_curriculum_and_samplers(tmp_path):
    def lesson(name, value, reset):
        criteria = {"measure": "reward", "behavior": "Recall", "threshold": -1, "min_lesson_length": 14}
        return {"name": name, "value": value, "completion_criteria": criteria | {"require_reset": reset}}

    jitter = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": 3}}
    lessons = [lesson("a", 2, True), lesson("b", 3, False), lesson("c", 4, True), {"name": "d", "value": 5}]
    parameters = {"delay": {"curriculum": lessons}, "jitter": jitter}
    document = {"default_settings": section(), "environment_parameters": parameters}

    assert_stops_change_nothing(tmp_path, [SIGTERM, MAX_STEPS], env=RECALL, document=document)

    shown = summaries(tmp_path / "parts/Recall")
    numbers = list(shown["Environment/Lesson Number/delay"].values())
    assert numbers == sorted(numbers) and numbers[0] == 0 and numbers[-1] == 3
    assert shown["Recall/Delay"][280] >= 5


@pytest.mark.slow
def test_so_do_two_behaviors_with_decaying_rates_after_a_closed_terminal(tmp_path):
    names, linear = (UNEVEN, "task:reach?agents=3"), ("learning_rate_schedule=linear", "max_steps=200")
    train(tmp_path / "whole", *linear, "numerics=0.15", env=Pair(*names))

    closing = signal.SIGBREAK if sys.platform == "win32" else signal.SIGHUP
    before = signal.signal(closing, signal.SIG_DFL)
    try:
        env = disturbed(Pair(*names), {17: sending(closing)})
        assert train(tmp_path / "parts", *linear, "numerics=0.15", env=env).interrupted
    finally:
        signal.signal(closing, before)
    train(tmp_path / "parts", *linear, "numerics=0.15", env=Pair(*names), resume=True)

    for name in ("Recall", "Reach"):
        assert_same_run(tmp_path / "whole" / name, tmp_path / "parts" / name)


@pytest.mark.slow
def test_the_seed_decides_a_run_over_grpc_with_two_players(tmp_path):
    build = make_player(
        tmp_path / "player", "recall?agents=4&jitter=5", "--decision-period", 2, "--churn", 0.02
    )
    for name in ("first", "second"):
        settings = ("num_envs=2", f"base_port={free_ports(2)}", "numerics=corrected", "max_steps=200")
        train(tmp_path / name, *settings, env=build)

    assert_same_run(tmp_path / "first/Recall", tmp_path / "second/Recall")


def test_a_drawn_seed_is_recorded_and_another_gives_another_run(tmp_path):
    drawn = train(tmp_path / "drawn", seed=None).seed
    train(tmp_path / "other", seed=drawn + 1)

    assert f"seed: {drawn}\n" in (tmp_path / "drawn/configuration.yaml").read_text()
    kernels = [tensors(tmp_path / name / "Recall")["policy/dense/kernel"] for name in ("drawn", "other")]
    assert not np.array_equal(*kernels)


@pytest.mark.slow
@pytest.mark.parametrize("normalize", ["false", "true"])
def test_learning_while_the_player_simulates_changes_nothing_under_legacy_numerics(
    tmp_path, monkeypatch, normalize
):
    overrides = LEGACY, *LSTM, "max_steps=300", f"network_settings.normalize={normalize}"
    answers, keeps_policy = [], PPOTrainer.keeps_policy

    def note_answer(trainer, arrived):
        answers.append((keeps_policy(trainer, arrived), bool(arrived)))
        return answers[-1][0]

    monkeypatch.setattr(PPOTrainer, "keeps_policy", note_answer)
    train(tmp_path / "deferred", *overrides, env=UNEVEN)
    monkeypatch.setattr(PPOTrainer, "keeps_policy", lambda *_: False)
    train(tmp_path / "at-once", *overrides, env=UNEVEN)

    assert {(True, True), (False, True)} <= set(answers)
    assert_same_run(tmp_path / "deferred" / "Recall", tmp_path / "at-once" / "Recall")
