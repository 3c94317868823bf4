"""With frozen weights, training on sequences must see what running each whole episode would."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from mlagents_tf.core.errors import DivergedError
from tests.algorithms.rig import (
    CONTINUOUS,
    DISCRETE,
    HYBRID,
    built,
    changed,
    mini_batch,
    play,
    scramble,
    stored,
    variables,
    write,
)
from tests.algorithms.unrolling import Networks
from tests.marks import slow_among

LENGTH, HORIZON, EPISODES = 4, 6, [14, 3, 9, 1]
GRU = {"cell": "gru", "memory_size": 5}
DESIGNS = {
    "ppo-lstm-burn-in": ("ppo", CONTINUOUS, {"burn_in": 4, "critic_memory_size": 4}, "feed"),
    "ppo-lstm": ("ppo", DISCRETE, {}, "feed"),
    "ppo-gru-burn-in-compiled": ("ppo", HYBRID, {**GRU, "burn_in": 4}, "compiled"),
    "sac-lstm-burn-in-compiled": ("sac", CONTINUOUS, {"burn_in": 4}, "compiled"),
    "sac-lstm": ("sac", DISCRETE, {"critic_memory_size": 4}, "feed"),
    "sac-gru-burn-in": ("sac", HYBRID, {**GRU, "burn_in": 4, "critic_memory_size": 3}, "feed"),
}
SAC_FORMULAS = [  # Those that `Networks` has, whether or not the preset does.
    "copy_target_at_start",
    "rowwise_value_backup",
    "summed_policy_entropy",
    "policy_uses_both_q",
    "branch_q_history",
]


class Scene(NamedTuple):
    trainer: object
    episodes: list
    weights: dict

    @property
    def networks(self):
        return Networks(variables(self.trainer), self.trainer.behavior)

    def places(self, batch):
        """The episode and the step of each real row."""
        by_reward = {r: (episode, t) for episode in self.episodes for t, r in enumerate(episode.rewards)}
        return [by_reward[reward] for reward in batch["environment_rewards"][batch["masks"] > 0]]

    def sequences(self):
        """Each alone, but twice over, which is the size that the update was compiled for."""
        return [mini_batch(self.trainer, [index] * 2) for index in range(len(self.trainer.buffer) // LENGTH)]


SLOW = {"sac-lstm-burn-in-compiled", "sac-gru-burn-in"}


@pytest.fixture(scope="module", params=slow_among(DESIGNS, SLOW.__contains__))
def played(request):
    kind, behavior, memory, engine = DESIGNS[request.param]
    frozen = {"learning_rate": 0, "learning_rate_schedule": "constant"} | (
        {"tau": 0} if kind == "sac" else {}
    )
    with built(
        kind,
        behavior,
        engine=engine,
        numerics="corrected",
        switch_on=SAC_FORMULAS,
        memory={"initial_state": "all", **memory},
        hyperparameters=frozen,
        time_horizon=HORIZON,
    ) as trainer:
        scramble(trainer)
        weights = variables(trainer)
        episodes = play(trainer, EPISODES, agents=2)
        trainer.optimizer.program.wait_for_compiler()
        assert not changed(weights, variables(trainer)), "Compiling ahead must change no variable."
        yield Scene(trainer, episodes, weights)
        assert trainer.optimizer.program.engine == engine


@pytest.fixture
def scene(played):
    write(played.trainer, played.weights)
    return played


def sac_losses(scene, batch):
    """Of a sequence that `batch` holds twice. Gives both copies the same noise."""
    batch["noise"][LENGTH:] = batch["noise"][:LENGTH]
    places = scene.places(batch)
    episode, steps = places[0][0], [step for _, step in places[: len(places) // 2]]
    noise = np.zeros((len(episode.rewards), scene.trainer.behavior.continuous))
    noise[steps] = batch["noise"][: len(steps)]
    return {tag: each[steps].mean() for tag, each in scene.networks.sac_losses(episode, noise).items()}


def ppo_losses(scene, batch):
    """Puts the unrolled values and log-probabilities into `batch`, so that no error is left."""
    networks, real = scene.networks, np.flatnonzero(batch["masks"])
    for row, (episode, step) in zip(real, scene.places(batch)):
        value = networks.ppo_values(episode)[0][step]
        batch["extrinsic_value_estimates"][row] = batch["extrinsic_returns"][row] = value
        features, probs = networks.policy(episode)
        if probs:
            batch["discrete_log_probs"][row] = np.log(np.hstack(probs)[step] + 1e-7)
        if "pre_action" in batch:
            normal = stats.norm(
                networks.dense("policy/mu", features[step]), np.exp(networks.weights["policy/log_std"])
            )
            batch["continuous_log_probs"][row] = normal.logpdf(batch["pre_action"][row])
    batch["advantages"][:] = 1
    return {"Losses/Value Loss": 0, "losses/policy": -1}


def compare_with_unrolling(scene, batch, ignored=()):
    is_sac = scene.trainer.settings.trainer_type == "sac"
    expected = (sac_losses if is_sac else ppo_losses)(scene, batch)

    results = scene.trainer.optimizer.update(batch)

    for tag in expected.keys() - ignored:
        # PPO's value loss is the square of the error that is looked for.
        margin = 1e-9 if tag == "Losses/Value Loss" else 5e-5
        assert results[tag] == pytest.approx(expected[tag], rel=5e-5, abs=margin), tag


def test_every_sequence_has_the_losses_of_its_unrolled_episode(scene):
    for batch in scene.sequences():
        compare_with_unrolling(scene, batch)


def test_every_step_is_in_one_sequence_of_one_episode(scene):
    seen = []
    for batch in scene.sequences():
        places = [(id(episode), step) for episode, step in scene.places(batch)]
        places = places[: len(places) // 2]
        assert places == [(places[0][0], places[0][1] + offset) for offset in range(len(places))]
        seen += places

    assert len(seen) == len(set(seen)) == 2 * sum(EPISODES)


def test_the_critics_memory_runs_on_across_trajectories_until_the_episode_ends(scene):
    trainer, networks, rows = scene.trainer, scene.networks, stored(scene.trainer)

    def unrolled(episode):
        if trainer.settings.trainer_type == "ppo":
            return networks.ppo_values(episode)[1]
        taken = np.array([each.get("continuous_action", ()) for each in episode.decisions])
        qs = [networks.q(name, episode, taken, taken)[1] for name in ("q1", "q2")]
        return np.hstack([networks.sac_values(episode)[1][:-1], *qs])

    memories = trainer.buffer.read(np.flatnonzero(rows["masks"]), ["critic_memory"])["critic_memory"]

    np.testing.assert_allclose(memories, [unrolled(each)[t] for each, t in scene.places(rows)], atol=1e-5)


def test_burn_in_alone_refreshes_a_memory_that_older_weights_left(scene):
    """From step 4 it reaches the episode's blank start. The target's memory starts a step later."""
    scramble(scene.trainer, seed=1)
    batches = [batch for batch in scene.sequences() if scene.places(batch)[0][1] == 4]
    assert len(batches) == 4
    for batch in batches:
        if scene.trainer.optimizer.sequences.burn_in:
            compare_with_unrolling(scene, batch, ignored={"Losses/Q1 Loss", "Losses/Q2 Loss"})
        else:
            with pytest.raises(AssertionError):
                compare_with_unrolling(scene, batch, ignored={"Losses/Q1 Loss", "Losses/Q2 Loss"})


def test_nothing_in_padding_changes_a_loss_or_a_gradient(scene):
    trainer, rng = scene.trainer, np.random.default_rng(0)
    batch = mini_batch(trainer, np.flatnonzero(stored(trainer)["masks"][LENGTH - 1 :: LENGTH] == 0)[:2])
    spoilt = {name: column.copy() for name, column in batch.items()}
    for name, column in spoilt.items():
        if name == "masks" or len(column) != 2 * LENGTH:
            continue
        unused = batch["masks"] == 0
        if name.startswith("warmup_"):
            unused = (
                np.arange(trainer.optimizer.sequences.burn_in) >= batch["warmup_steps"][:, None]
            ).ravel()
        whole = column.dtype == np.int32 or name.endswith("action_mask")
        column[unused] = 1 if whole else rng.normal(0, 30, column[unused].shape)

    def update(columns):
        """At a learning rate of 0 the gradients still reach Adam's moments."""
        write(trainer, scene.weights)
        results = trainer.optimizer.update(columns)
        return {tag: each for tag, each in results.items() if "rewards" not in tag} | variables(trainer)

    clean = update(batch)

    assert changed(scene.weights, clean)
    assert not changed(clean, update(spoilt))


@pytest.mark.parametrize("poison", [np.nan, 1e30])
def test_a_loss_that_is_not_finite_is_reported_and_changes_no_variable(scene, poison):
    batch = mini_batch(scene.trainer, [0, 1])
    for name in batch.keys() & {"environment_rewards", "extrinsic_returns"}:
        batch[name][0] = poison

    with pytest.raises(DivergedError, match="that update was not applied"):
        scene.trainer.optimizer.update(batch)

    assert not changed(scene.weights, variables(scene.trainer))


@pytest.mark.parametrize("played", [name for name in DESIGNS if name.startswith("ppo")], indirect=True)
def test_before_ppo_first_updates_every_ratio_is_one_and_every_value_is_the_stored_one(scene):
    for batch in scene.sequences():
        batch["extrinsic_returns"], masks = batch["extrinsic_value_estimates"], batch["masks"]
        for row in np.flatnonzero(masks[:LENGTH]):
            batch["advantages"] = np.eye(len(masks), dtype=np.float32)[row] * masks.sum()

            results = scene.trainer.optimizer.update(batch)

            assert -results["losses/policy"] == pytest.approx(1, abs=2e-5)
            assert results["Losses/Value Loss"] < 1e-10


@pytest.mark.slow
def test_without_branch_q_history_fresh_actions_are_scored_on_a_history_that_never_happened():
    others = ["store_input_memory", "pad_at_end", "mask_critic_losses", *SAC_FORMULAS[:-1]]
    with built("sac", memory={}, switch_on=others) as trainer:
        scramble(trainer)
        (episode,) = play(trainer, [LENGTH])
        batch, networks = mini_batch(trainer, [0]), Networks(variables(trainer), CONTINUOUS)

        loss = trainer.optimizer.update(batch)["Losses/Policy Loss"]

    imagined, real = (
        networks.sac_losses(episode, batch["noise"], real_history)["Losses/Policy Loss"].mean()
        for real_history in (False, True)
    )
    assert loss == pytest.approx(imagined, abs=1e-4)
    assert abs(imagined - real) > 0.01
