import threading

import pytest

from mlagents_tf.algorithms import trainer as trainer_module
from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from mlagents_tf.engine.session import Threads
from tests.algorithms.rig import DISCRETE, built, changed, play, variables


def train(monkeypatch, threads, signals, **settings):
    """The final variables, every update's statistics, and the threads that the signals trained on."""
    update_signals, used, results = PPOTrainer._update_signals, [], []

    def noted(trainer, batches):
        used.append(threading.current_thread())
        return update_signals(trainer, batches)

    with monkeypatch.context() as patch:
        patch.setattr(trainer_module, "choose_threads", lambda *_: threads)
        patch.setattr(PPOTrainer, "_update_signals", noted)
        sizes = {"buffer_size": 16, "batch_size": 8}
        with built("ppo", DISCRETE, reward_signals=signals, hyperparameters=sizes, **settings) as trainer:
            play(trainer, [9] * 6, after_each_step=lambda _: results.extend(trainer.update()))
            return variables(trainer), results, [each is not threading.current_thread() for each in used]


def test_signals_that_train_beside_the_policy_give_the_same_run(monkeypatch, record):
    signals = {"extrinsic": {}, "curiosity": {}, "gail": {"demo_path": record(9)}}

    in_turn = train(monkeypatch, Threads(), signals)
    at_once = train(monkeypatch, Threads(1, 1, least_rows=1), signals)

    assert (in_turn[2], at_once[2]) == ([False] * 3, [False, True, True])
    assert not changed(in_turn[0], at_once[0])
    assert in_turn[1] == at_once[1]


@pytest.mark.parametrize(("family", "is_beside"), [("tensorflow", False), ("torch", True)])
def test_a_signal_that_moves_the_policys_normalizer_waits_for_its_turn(
    monkeypatch, record, family, is_beside
):
    signals = {"gail": {"demo_path": record(9), "network_settings": {"normalize": True}}}

    *_, elsewhere = train(
        monkeypatch, Threads(2), signals, numerics="torch", family=family, network={"normalize": True}
    )

    assert elsewhere == [False, is_beside, is_beside]
