import json
import pickle

import numpy as np
import pytest

import mlagents_tf
from mlagents_tf import InputError, Policy
from mlagents_tf.cli.main import main
from mlagents_tf.inference.onnx_policy import OnnxPolicy
from tests.export.test_evaluation import recalling_policy
from tests.run.runs import LSTM, train

CUES = np.eye(36)[:2]
"""Of two agents."""


@pytest.fixture(scope="module")
def policy():
    return Policy.of(recalling_policy())


def test_the_state_carries_a_cue_until_an_episode_starts(policy):
    _, state = policy.predict([CUES])

    actions, _ = policy.predict([np.zeros((2, 36))], state)
    restarted, _ = policy.predict([np.zeros((2, 36))], state, episode_start=[False, True])

    assert actions.discrete.tolist() == [[1], [2]] and actions.continuous.shape == (2, 0)
    assert restarted.discrete.tolist() == [[1], [0]]  # Without a cue, all five choices tie.


def test_a_masked_choice_is_never_taken_however_likely(policy):
    mask, rng = np.tile([False, False, False, True, True], (200, 1)), np.random.default_rng(0)

    actions, _ = policy.predict([np.tile(CUES, (100, 1))], None, mask, deterministic=False, rng=rng)

    assert set(actions.discrete[:, 0]) == {3, 4}


def test_one_agent_needs_no_batch_and_a_used_policy_can_be_pickled(policy):
    expected, _ = policy.predict([CUES[1:]])

    actions, state = pickle.loads(pickle.dumps(policy)).predict(CUES[1])

    assert actions.discrete.tolist() == expected.discrete.tolist() == [[2]] and len(state) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": None}, "one array for each sensor"),
        ({"observations": [CUES, CUES]}, "has 2 entries"),
        ({"observations": [CUES[:, :5]]}, r"has shape \[2, 5\], but must have \[agents, 36\]"),
        ({"observations": ["text"]}, "array of numbers"),
        ({"observations": [CUES * np.nan]}, "NaN"),
        ({"state": np.zeros((3, 3))}, r"`state` has shape \[3, 3\]"),
        ({"state": {}}, "`state` is of type dict"),
        ({"action_mask": np.ones((2, 4))}, r"must have \[2, 5\]"),
        ({"action_mask": np.zeros((2, 5))}, "no choice in branch 0"),
        ({"rng": 1}, "Generator"),
    ],
)
def test_predict_refuses_what_does_not_fit(policy, arguments, message):
    with pytest.raises(InputError, match=message):
        policy.predict(**{"observations": [CUES], **arguments})


def test_evaluate_plays_a_policy_with_its_memory(policy):
    result = mlagents_tf.evaluate(policy, "task:recall?delay=3", episodes=20)

    assert (result.mean_return, result.std_return, result.lengths) == (1.0, 0.0, [4] * 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "trainer", "overrides"),
    [
        ("look", "ppo", LSTM),
        ("reach-hybrid", "sac", (*LSTM, "normalize=true")),
        ("sort", "ppo", (*LSTM, "numerics=torch")),
        ("goal", "sac", ("numerics=torch",)),
    ],
)
def test_predict_and_evaluate_agree_with_the_exported_model(tmp_path, capsys, task, trainer, overrides):
    name = f"task:{task}?agents=3"
    train(tmp_path, *overrides, "max_steps=1", "batch_size=999", env=name, trainer=trainer)
    policy, env = mlagents_tf.load_policy(tmp_path), mlagents_tf.make_env(name)
    model = OnnxPolicy(mlagents_tf.export_onnx(policy, tmp_path / "copy.onnx"), policy.behavior, None)

    report, state = env.reset(), None
    for _ in range(15):
        ((behavior, steps),) = report.steps.items()
        rows = steps.select(~steps.done)
        starts = np.isin(rows.agent_id, steps.agent_id[steps.done])
        actions, state = policy.predict(rows.observations, state, rows.action_mask, episode_start=starts)
        expected = model.act(steps)
        np.testing.assert_allclose(actions.continuous, expected.continuous, atol=2e-5)
        np.testing.assert_array_equal(actions.discrete, expected.discrete)
        env.send({behavior: actions})
        report = env.receive()

    assert main(["evaluate", str(tmp_path), "--env", name, "--episodes=5", "--json"]) == 0
    assert mlagents_tf.evaluate(policy, name, episodes=5).to_dict() == json.loads(capsys.readouterr().out)
