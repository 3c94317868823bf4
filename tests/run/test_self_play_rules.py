import numpy as np
import pytest

from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import Steps
from mlagents_tf.run.rules.self_play import SelfPlay, elo_change

SYMMETRIC = (("A", 0), ("A", 1))
ASYMMETRIC = (("A", 0), ("B", 1))


def rows(count=1, reward=0.0, terminated=False, truncated=False):
    empty = np.zeros((count, 0), np.float32)
    columns = [np.full(count, each) for each in (reward, terminated, truncated)]
    return Steps(np.arange(count), (), *columns, empty)


WIN = rows(reward=0.3, terminated=True)


class Game:
    """A policy's only weight is the step at which it was copied."""

    def __init__(self, teams=SYMMETRIC, **keys):
        keys = {
            "save_steps": 10,
            "swap_steps": 5,
            "team_change": 1e6,
            "play_against_latest_model_ratio": 0,
            **keys,
        }
        config = config_from_mapping({"behaviors": {name: {"self_play": keys} for name, _ in teams}})
        self.teams = teams
        self.trained = {name: 0 for name, _ in teams}
        self.play = SelfPlay(
            config, lambda name: {"a/w": np.array([self.trained[name]])}, np.random.default_rng(0)
        )
        for team in teams:
            self.play.join(*team)

    def step(self, finished=()):
        for name, team in self.teams:
            self.play.observe(name, team, rows())
            self.trained[name] += self.play.learns(name, team)
        return self.play.step(self.trained, finished)

    def opponent(self, name="A", team=1):
        weights = self.play.opponent_weights(name, team)
        return None if weights is None else int(weights["a/w"][0])


def test_elo_uses_only_the_sign_of_the_last_reward():
    changes = [elo_change(1600, 1200, reward) for reward in (0.01, 0, -7)]

    assert changes == pytest.approx([1 / 11, 0.5 - 10 / 11, -10 / 11])


def test_a_win_takes_its_points_from_the_snapshot():
    play = Game().play

    assert play.observe("A", 0, WIN) == [("Self-play/ELO", 1200.5, "mean")]
    assert play.observe("A", 1, WIN) == []
    play.observe("A", 0, WIN)
    assert play.rating("A") == pytest.approx(1200.5 + 1 / (1 + 10 ** (1 / 400)), abs=1e-9)


@pytest.mark.parametrize(("rules", "rating"), [("0.15", 1200.5), ("0.16", 1200)])
def test_a_win_against_the_latest_copy_counts_only_under_the_old_rules(rules, rating):
    game = Game(rules=rules, play_against_latest_model_ratio=1)
    for _ in range(8):
        game.step()
    game.play.observe("A", 0, WIN)

    assert (game.opponent(), game.play.rating("A")) == (6, rating)


@pytest.mark.parametrize(("rules", "rating"), [("0.15", 1200), ("0.16", 1199.5)])
def test_a_time_limit_is_a_result_only_under_the_later_rules(rules, rating):
    play = Game(rules=rules).play
    play.observe("A", 0, rows(reward=-1, truncated=True))

    assert play.rating("A") == rating


@pytest.mark.parametrize(("rules", "swaps"), [("0.15", [False, True]), ("0.16", [True, False])])
def test_swaps_count_the_learners_steps_in_0_15_and_the_opponents_later(rules, swaps):
    play = Game(rules=rules).play
    play.observe("A", 1, rows(6))

    assert [bool(play.step({"A": step}).swapped) for step in (5, 6)] == swaps


def test_opponents_come_from_the_newest_snapshots():
    game = Game(window=3)
    for _ in range(50):
        game.step()
    seen = set()
    for _ in range(30):
        game.play.observe("A", 1, rows(6))
        game.play.step(game.trained)
        seen.add(game.opponent())

    assert seen == {22, 33, 44}


@pytest.mark.parametrize(("rules", "resets"), [("0.15", []), ("0.16", [21, 42])])
def test_teams_take_turns_only_under_the_later_rules(rules, resets):
    game = Game(rules=rules, team_change=20)

    assert [step for step in range(1, 50) if game.step().reset] == resets


def test_in_an_asymmetric_game_the_behaviors_take_turns_and_rate_each_other():
    game = Game(ASYMMETRIC, team_change=20, play_against_latest_model_ratio=1)
    changes = [game.step() for _ in range(21)]

    assert changes[-1] == ((("A", 0),), True)
    assert (game.trained, game.opponent("A", 0), game.opponent("B", 1)) == ({"A": 21, "B": 0}, 21, None)
    game.play.observe("B", 1, WIN)
    assert (game.play.rating("A"), game.play.rating("B")) == (1199.5, 1200.5)


def test_a_finished_behavior_gives_up_its_turn():
    game = Game(ASYMMETRIC)

    assert [game.step(finished={"A"}).reset for _ in range(2)] == [True, False]
    assert game.play.learns("B", 1)


def test_a_behavior_without_self_play_learns_on_every_team():
    play = SelfPlay(config_from_mapping({}), dict, np.random.default_rng(0))
    play.join("A", 0)
    play.join("A", 1)

    assert (play.learns("A", 1), play.opponent_weights("A", 1), play.observe("A", 1, WIN)) == (True, None, [])
    assert play.step({"A": 10**6}, {"A"}) == ((), False)


@pytest.mark.parametrize(("teams", "rules"), [(SYMMETRIC, "0.15"), (SYMMETRIC, "0.16"), (ASYMMETRIC, "0.16")])
def test_a_resumed_run_continues_exactly(tmp_path, teams, rules):
    keys = {"rules": rules, "team_change": 25, "window": 3, "play_against_latest_model_ratio": 0.4}

    def run(resume):
        game, seen = Game(teams, **keys), []
        for step in range(90):
            ratings = [game.play.observe(*team, WIN) for team in teams]
            seen.append((ratings, game.step(), [game.opponent(*team) for team in teams]))
            if resume and step % 7 == 0:
                write_tree(tmp_path / "state.h5", game.play.state())
                trained, game = game.trained, Game(teams, **keys)
                game.trained = trained
                game.play.load_state(read_tree(tmp_path / "state.h5"))
        return seen

    assert run(resume=True) == run(resume=False)


def test_a_resume_may_shrink_the_window():
    game, smaller = Game(), Game(window=2)
    for _ in range(100):
        game.step()
    smaller.play.load_state(game.play.state())

    assert smaller.play.observe("A", 0, WIN)[0].value == 1200.5
    assert len(smaller.play.state()["leagues"]["A"]["snapshots"]) == 2


@pytest.mark.parametrize("loads_first", [True, False])
@pytest.mark.parametrize("rules", ["0.15", "0.16"])
@pytest.mark.parametrize(
    ("saved", "scene"),
    [(SYMMETRIC, [("A", 1)]), (SYMMETRIC, [("A", 2), ("A", 3)]), (ASYMMETRIC, [("B", 1)])],
)
def test_a_resumed_scene_that_lacks_the_learning_team_goes_on_learning(saved, scene, rules, loads_first):
    keys = {"rules": rules, "team_change": 4}
    game = Game(scene, **keys)
    if loads_first:
        config = config_from_mapping({"default_settings": {"self_play": keys}})
        game.play = SelfPlay(config, lambda name: {}, np.random.default_rng(0))
    game.play.load_state(Game(saved, **keys).play.state())
    for team in scene if loads_first else ():
        game.play.join(*team)
    for _ in range(30):
        game.step()
        for team in scene:
            game.play.observe(*team, WIN)

    assert sum(game.trained.values()) == 30


@pytest.mark.parametrize("rules", ["0.15", "0.16"])
def test_a_saved_team_that_arrives_late_still_has_its_turn(rules):
    game = Game([("A", 1)], rules=rules)
    game.play.load_state(Game(rules=rules).play.state())
    game.step()
    assert game.play.learns("A", 1)

    game.play.join("A", 0)
    assert (game.play.learns("A", 0), game.play.learns("A", 1)) == (True, False)
