"""Short seeded runs of `train`. Each bar lies far from both chance and the usual result."""

from pathlib import Path

import pytest
import yaml

from mlagents_tf import make_env, train
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.envs.unity.demos.writer import record_expert
from mlagents_tf.tools.compare.logs import REWARD, is_event_file, read_events

CONFIGS = Path(__file__).parents[2] / "configs"
SEED = 1
ALIGNED = "corrections.align_demonstration_actions=true"


@pytest.fixture
def run(tmp_path_factory):
    """Trains with a config of `configs/`, and returns the ten summaries of each tag."""

    def run(file, env, steps, *overrides, engine="feed", **blocks):
        folder = tmp_path_factory.mktemp("learning") / "run"
        document = yaml.safe_load((CONFIGS / file).read_bytes())
        for section in document["behaviors"].values():
            section.update(blocks, max_steps=steps, summary_freq=steps // 10)
        train(
            config_from_mapping(document, overrides=overrides), env, run_dir=folder, seed=SEED, engine=engine
        )
        (events,) = filter(is_event_file, folder.rglob("*"))
        return {tag: [point.value for point in points] for tag, points in read_events(events).scalars.items()}

    return run


@pytest.fixture(scope="module")
def expert(tmp_path_factory):
    """Five episodes of the scripted policy on `explore`, whose reward chance does not find."""
    path = tmp_path_factory.mktemp("demos") / "expert.demo"
    record_expert(path, make_env("task:explore?agents=1&length=12"), 5 * 12 + 1)
    return str(path)


@pytest.mark.slow
def test_curiosity_finds_a_reward_that_ppo_alone_does_not(run):
    curious = run("explore-curiosity.yaml", "task:explore", 30_000)
    plain = run("explore-curiosity.yaml", "task:explore", 30_000, reward_signals={"extrinsic": {}})

    assert "Policy/Curiosity Reward" not in plain
    assert max(curious[REWARD]) > 0.5
    assert max(plain[REWARD]) < 0.1


@pytest.mark.slow
def test_gail_alone_learns_from_a_demonstration(run, expert):
    gail = {"demo_path": expert, "use_actions": True, "gamma": 0.5, "learning_rate": 0.001}

    log = run(
        "explore-curiosity.yaml", "task:explore?length=12", 20_000, ALIGNED, reward_signals={"gail": gail}
    )

    assert "Policy/Extrinsic Reward" not in log
    assert log[REWARD][0] < 0.3
    assert log[REWARD][-1] > 0.7


@pytest.mark.slow
def test_cloning_alone_learns_from_a_demonstration(run, expert):
    cloning = {"demo_path": expert, "batch_size": 10, "num_epoch": 10}
    blocks = {"reward_signals": {"extrinsic": {"strength": 0}}, "behavioral_cloning": cloning}

    log = run(
        "explore-curiosity.yaml",
        "task:explore?length=12",
        8000,
        "hyperparameters.num_epoch=1",
        ALIGNED,
        **blocks,
    )

    assert not any(log["Policy/Extrinsic Reward"])
    assert log[REWARD][-1] > 0.9
    assert log["Environment/Episode Length"][-1] < 30  # The expert takes 12 steps, and the limit is 64.


@pytest.mark.slow
def test_a_curriculum_advances_as_the_agent_masters_each_lesson(run):
    log = run(
        "recall-curriculum.yaml",
        "task:recall-continuous",
        5000,
        "hyperparameters.buffer_size=512",
        "hyperparameters.learning_rate=0.003",
    )

    lessons = log["Environment/Lesson Number/delay"]
    assert lessons == sorted(lessons) and (lessons[0], lessons[-1]) == (0, 2)
    assert (log["Recall/Delay"][0], log["Recall/Delay"][-1]) == (3, 15)


@pytest.mark.parametrize(("rules", "tag"), [("0.15", "ELO"), ("0.16", "Self-play/ELO")])
@pytest.mark.slow
def test_the_rating_rises_in_self_play(run, rules, tag):
    schedule = "self_play.save_steps=1000", "self_play.swap_steps=500", "self_play.team_change=3000"

    log = run("duel-ppo.yaml", "task:duel", 12_000, f"self_play.rules='{rules}'", *schedule)

    assert log[tag][0] == pytest.approx(1200, abs=15)
    assert log[tag][-1] > 1250


def test_recurrent_sac_remembers_the_cue(run):
    memory = "network_settings.memory.sequence_length=4", "hyperparameters.batch_size=64"

    log = run("recall-sac.yaml", "task:recall?delay=3", 8000, *memory, "hyperparameters.learning_rate=0.003")

    assert log[REWARD][-1] > 0.8  # Guessing scores 0.


@pytest.mark.parametrize("config", ["reach-ppo.yaml", pytest.param("reach-sac.yaml", marks=pytest.mark.slow)])
def test_hybrid_actions_are_learned_together(run, config):
    log = run(config, "task:reach-hybrid", 24_000, "hyperparameters.learning_rate=0.003")

    assert log[REWARD][-1] > 5  # Perfect steering alone earns a third of 9.8.


@pytest.mark.slow
def test_no_masked_action_is_sent_while_a_camera_policy_learns(run):
    log = run("look-ppo.yaml", "task:look", 8000, "hyperparameters.buffer_size=512")

    assert log["Look/Masked Actions"] == [0] * 10
    assert log[REWARD][-1] > log[REWARD][0] + 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "env", "steps"),
    [("recall-sac.yaml", "task:recall", 10_000), ("view-ppo.yaml", "task:view", 15_000)],
)
def test_the_default_engine_learns(run, config, env, steps):
    rewards = run(config, env, steps, engine="compiled")[REWARD]

    assert rewards[0] < 0.5
    assert rewards[-1] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "env", "steps", "tag"),
    [
        ("team-poca.yaml", "task:team", 20_000, "Team/Group Return"),
        ("sort-ppo.yaml", "task:sort", 20_000, REWARD),
        ("goal-ppo.yaml", "task:goal", 15_000, REWARD),
    ],
)
def test_groups_buffer_sensors_and_goals_are_learned(run, config, env, steps, tag):
    returns = run(config, env, steps)[tag]

    assert returns[0] < 0.5
    assert returns[-1] > 0.8


@pytest.mark.slow
def test_the_rating_rises_between_teams_of_different_sizes(run):
    assert run("team-duel-poca.yaml", "task:team-duel", 20_000)["Self-play/ELO"][-1] > 1250
