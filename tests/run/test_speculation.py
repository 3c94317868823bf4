"""Updates that are run early, on a guess, must leave no trace in a run."""

import signal
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from mlagents_tf.core.errors import DivergedError
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.envs.base import PlayerInfo
from mlagents_tf.formats.saver import listed_checkpoints, read_tensors
from mlagents_tf.run.behaviors.speculation import SpeculativeUpdates
from tests.marks import slow_among
from tests.run.runs import LSTM, Pair, assert_same_run, disturbed, section, sending, train

EVERY_STEP = {"batch_size": 16, "buffer_size": 60, "train_interval": 1, "num_update": 2}
CASES = {
    "recurrent": (EVERY_STEP, LSTM, "feed"),
    "compiled": (EVERY_STEP | {"num_update": 1}, ("network_settings.normalize=true",), "compiled"),
    "every-fifth-step": (EVERY_STEP | {"train_interval": 5}, ("corrections.even_updates=true",), "feed"),
    "curious": (
        {"batch_size": 16, "buffer_size": 60, "steps_per_update": 3},
        ("numerics=corrected", "overlap_updates=false", "reward_signals.curiosity.strength=0.1"),
        "feed",
    ),
}


@pytest.mark.parametrize("case", slow_among(CASES, "every-fifth-step".__ne__))
def test_a_run_is_the_same_bit_for_bit_with_guesses_and_without(tmp_path, monkeypatch, case):
    hyperparameters, overrides, engine = CASES[case]
    document = {"default_settings": section("sac") | {"hyperparameters": hyperparameters, "max_steps": 999}}
    counts, snapshot, roll_back = Counter(), GraphSession.snapshot, SpeculativeUpdates._roll_back

    def counted_roll_back(self):
        counts["wrong"] += self._pending is not None
        roll_back(self)

    monkeypatch.setattr(GraphSession, "snapshot", lambda self: counts.update(["guesses"]) or snapshot(self))
    monkeypatch.setattr(SpeculativeUpdates, "_roll_back", counted_roll_back)
    for guesses in (False, True):
        monkeypatch.setattr(SpeculativeUpdates, "_is_worthwhile", lambda _, guesses=guesses: guesses)
        env = Pair("task:recall?agents=4&delay=5")
        env.player = PlayerInfo("1.5.0")
        env = disturbed(env, {33: sending(signal.SIGINT)})
        train(tmp_path / str(guesses), *overrides, env=env, document=document, engine=engine, save_freq=10)

    assert 0 < counts["wrong"] < counts["guesses"]
    plain, guessed = tmp_path / "False" / "Recall", tmp_path / "True" / "Recall"
    assert_same_run(plain, guessed)
    assert len(listed_checkpoints(plain)) > 2
    np.testing.assert_equal(*([read_tensors(p) for p in listed_checkpoints(f)] for f in (plain, guessed)))


class Counting:
    """A trainer whose updates take `seconds` on its own clock, and only count."""

    def __init__(self, seconds=1.0):
        self.seconds, self.now, self.updates, self.guesses, self.diverges = seconds, 0.0, 0, 0, False
        self.session = SimpleNamespace(snapshot=dict, restore=lambda _: None)

    def can_update_early(self, _):
        return True

    def state(self):
        self.guesses += 1
        return {"updates": self.updates}

    def load_state(self, state):
        self.updates = state["updates"]

    def update(self, unfinished_steps):
        self.now, self.updates = self.now + self.seconds, self.updates + 1
        if self.diverges:
            raise DivergedError("No longer finite.")
        return [{"unfinished": unfinished_steps}]


@pytest.mark.parametrize(
    ("update_seconds", "steps_per_arrival", "pays"),
    [(1, 10, True), (4, 30, True), (0.1, 2, True), (1, 1, False), (8, 3, False), (100, 1000, False)],
)
def test_it_guesses_only_where_that_saves_time(update_seconds, steps_per_arrival, pays):
    trainer = Counting(update_seconds)
    updates = SpeculativeUpdates(trainer, lambda: trainer.now)
    for step in range(400):
        if step == 200:
            trainer.guesses = 0
        sent = trainer.now
        updates.speculate(0)
        updates.note_wait(max(sent + 1 - trainer.now, 0))  # The player takes a second.
        updates.note_step(arrives := step % steps_per_arrival == 0)
        if arrives:
            assert updates.trainer.updates == step
        updates.update(0)

    assert trainer.updates == 400
    assert trainer.guesses > 150 if pays else trainer.guesses == 0


def eager(trainer):
    updates = SpeculativeUpdates(trainer)
    updates.note_wait(1)
    updates.update(0)
    return updates


def test_a_guess_at_another_count_of_unfinished_steps_is_rolled_back():
    updates = eager(trainer := Counting())

    updates.speculate(5)

    assert updates.update(7) == [{"unfinished": 7}]
    assert (trainer.guesses, trainer.updates) == (1, 2)


def test_whoever_asks_for_the_trainer_sees_no_speculative_update():
    updates = eager(trainer := Counting())

    updates.speculate(0)

    assert trainer.updates == 2
    assert updates.trainer.updates == 1


def test_a_guess_that_diverges_is_left_for_the_real_update_to_report():
    updates = eager(trainer := Counting())
    trainer.diverges = True

    updates.speculate(0)

    assert (trainer.guesses, trainer.updates) == (1, 1)
    with pytest.raises(DivergedError):
        updates.update(0)
