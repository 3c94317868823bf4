import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.envs.make import make_env
from tests.envs.playing import episodes, idle


@pytest.mark.parametrize(
    ("name", "copies", "agents"),
    [("task:reach", 1, 12), ("task:reach?agents=5", 3, 15), ("task:duel", 1, 12), ("gym:CartPole-v1", 2, 16)],
)
def test_num_envs_multiplies_the_agents(name, copies, agents):
    report = make_env(name, settings=EnvSettings(num_envs=copies)).reset()

    assert len({agent for steps in report.steps.values() for agent in steps.agent_id}) == agents


@pytest.mark.parametrize("arguments", [("--delay", "3"), ("--delay=3.0",)])
def test_env_args_override_the_address(arguments):
    env = make_env("task:recall?delay=9&behavior=Hall%20way", settings=EnvSettings(env_args=arguments))

    assert list(env.specs) == ["Hall way?team=0"]
    assert {episode.length for episode in episodes(env, idle, 10)} == {4}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("task:recal", (), r"no task 'recal'. Did you mean recall\?"),
        ("task:", (), "The choices are duel, explore"),
        ("task:recall?dealy=3", (), r"no option 'dealy'. Did you mean delay\?"),
        ("task:recall?delay", (), "Write delay=VALUE"),
        ("task:recall?delay=2.5", (), "Use a whole number from 1 to 10000"),
        ("task:reach?spread=nan", (), "Use a number from 0 to 2"),
        ("task:reach?agents=0", (), "agents is '0'"),
        ("task:duel?agents=3", (), "two equal teams. Use 4"),
        ("task:recall", ("--delay",), "--key value"),
        ("task:recall", ("delay", "3"), "--key value"),
    ],
)
def test_a_wrong_name_or_option_says_how_to_fix_it(name, arguments, message):
    with pytest.raises(InputError, match=message):
        make_env(name, settings=EnvSettings(env_args=arguments))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["delay=", "jitter=", "&", "=", "?", "%", "-", "1", "e9", "inf", "é", " "])))
def test_any_options_give_a_working_task_or_an_input_error(pieces):
    try:
        env = make_env("task:recall?" + "".join(pieces))
    except InputError as error:
        assert str(error).startswith("task:recall?")
    else:
        assert env.reset().steps["Recall?team=0"].vector.shape == (12, 36)


def test_a_task_imports_no_heavy_package_and_a_missing_gymnasium_is_explained():
    program = """
import sys
from mlagents_tf import InputError, make_env
import mlagents_tf.metrics.progress, mlagents_tf.metrics.summaries
make_env("task:reach").reset()
print(sorted({"grpc", "gymnasium", "tensorflow"} & set(sys.modules)))
sys.modules["gymnasium"] = None
try:
    make_env("gym:CartPole-v1")
except InputError as error:
    print(error)
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert output.stdout.splitlines() == [
        "[]",
        "gym:CartPole-v1 needs Gymnasium. Run: pip install gymnasium",
    ]
