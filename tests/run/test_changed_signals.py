"""A resume under other reward signals or numerics."""

import numpy as np
import pytest

from mlagents_tf.algorithms.restoring import restore_parameters
from mlagents_tf.algorithms.sac.optimizer import LOG_OF_ZERO
from tests.algorithms.rig import built
from tests.run.runs import LSTM, saved_step, section, summaries, tensors, train

SIGNALS = {
    "extrinsic": {},
    "curiosity": {"encoding_size": 3},
    "rnd": {"network_settings": {"hidden_units": 3}},
}


def signals(*names):
    return {name: SIGNALS[name] for name in names}


def filled(trainer):
    """Gives every parameter a value that no other has."""
    rng = np.random.default_rng(0)
    values = trainer.session.read(trainer.session.parameters.paths("weight", "state"))
    trainer.session.write({path: rng.random(value.shape) for path, value in values.items()})
    return trainer.session.read(values)


@pytest.mark.parametrize("kind", ["ppo", "sac"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("extrinsic", "rnd"), ("curiosity", "extrinsic", "rnd")),
        (("extrinsic", "curiosity", "rnd"), ("rnd", "extrinsic")),
        (("curiosity", "rnd"), ("rnd", "curiosity")),
    ],
)
def test_whatever_both_configs_have_keeps_its_weights_and_its_adam(kind, before, after):
    with built(kind, reward_signals=signals(*before)) as old:
        saved, checkpoint = filled(old), old.checkpoint_tensors()
    with built(kind, reward_signals=signals(*after)) as new:
        expected = {path: saved.get(path, value) for path, value in new.session.read().items()}
        restore_parameters(new.optimizer, checkpoint, "model", before)
        restored = new.session.read()

    np.testing.assert_equal(restored, expected)


def test_a_resized_signal_starts_afresh_as_a_whole(caplog):
    with built("ppo", reward_signals=signals("extrinsic", "curiosity")) as old:
        saved, checkpoint = filled(old), old.checkpoint_tensors()
    with built("ppo", reward_signals={"extrinsic": {}, "curiosity": {"encoding_size": 4}}) as new:
        restore_parameters(new.optimizer, checkpoint, "model")
        restored = new.session.read()

    assert "these start afresh: curiosity. The rest continues." in caplog.text
    assert not restored["curiosity/inverse_hidden/bias"].any()
    np.testing.assert_equal(restored["policy/mean/kernel"], saved["policy/mean/kernel"])


def test_a_saved_entropy_coefficient_of_zero_stays_finite():
    with built("sac") as trainer:
        checkpoint = trainer.checkpoint_tensors() | {"log_ent_coef": np.float32(-np.inf)}
        restore_parameters(trainer.optimizer, checkpoint, "model")
        assert trainer.checkpoint_tensors()["log_ent_coef"] == LOG_OF_ZERO


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
@pytest.mark.slow
def test_a_run_goes_on_with_an_added_signal_and_then_without_it(tmp_path, caplog, trainer):
    def resume(steps, *names, resume=True):
        document = {"default_settings": section(trainer) | {"reward_signals": signals(*names)}}
        train(tmp_path, f"max_steps={steps}", document=document, resume=resume)

    resume(70, "extrinsic", resume=False)
    resume(250, "extrinsic", "curiosity")
    assert "start afresh: curiosity, the value estimates of curiosity." in caplog.text
    assert min(summaries(tmp_path / "Recall")["Losses/Curiosity Forward Loss"]) > 70
    resume(350, "extrinsic")
    assert "holds curiosity, which these settings leave out" in caplog.text
    assert saved_step(tmp_path / "Recall") > 350


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
@pytest.mark.slow
def test_a_recurrent_run_goes_on_under_corrected_numerics(tmp_path, trainer):
    options = (*LSTM, "network_settings.normalize=true")
    train(tmp_path, *options, "numerics=0.15", "max_steps=70", trainer=trainer)
    before = tensors(tmp_path / "Recall")

    train(tmp_path, *options, "numerics=corrected", "max_steps=200", trainer=trainer, resume=True)

    after = tensors(tmp_path / "Recall")
    assert after["normalization_steps"] == after["global_step"] > 200
    power = "optimizer/beta1_power" if trainer == "ppo" else "beta1_power"
    assert 0 < after[power] < before[power] < 0.9
