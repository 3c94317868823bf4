import numpy as np
import pytest

from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.errors import ConfigError
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import Sampler, Statistic
from mlagents_tf.run.rules.lessons import Lessons
from tests.run.runs import section, summaries, train

STARTED = {"A": 0.0, "B": 0.0}
UNIFORM = {"sampler-type": "uniform", "min_value": 1, "max_value": 3}


def old(parameter="x", **keys):
    shared = {"measure": "reward", "thresholds": [1, 2], "min_lesson_length": 2, "signal_smoothing": False}
    return {**shared, "parameters": {parameter: [10, 20, 30]}, **keys}


def new(**keys):
    criteria = {"behavior": "A", "threshold": 1, "min_lesson_length": 2, "signal_smoothing": False, **keys}
    return {"curriculum": [{"value": 10, "completion_criteria": criteria}, {"value": 20}]}


def make(first_lesson=0, seed=7, **document):
    return Lessons(config_from_mapping(document), seed, first_lesson)


def value(lessons, name="x"):
    return lessons.parameters()[name].values[0]


def test_an_old_lesson_ends_when_a_full_window_exceeds_its_threshold():
    lessons = make(curriculum={"A": old()})
    changes = []
    for episode_return in (5, -3, 5, -3, 5.5, 9):  # Means: too few, 1, 1, 1, 1.25; then too few again.
        lessons.add_returns("A", [episode_return])
        changes.append(lessons.step(STARTED))

    assert changes == [(False, False)] * 4 + [(True, True), (False, False)]
    assert value(lessons) == 20
    assert lessons.statistics("A") == [Statistic("Environment/Lesson", 1, "latest")]
    assert lessons.statistics("B") == []


def test_smoothing_closes_in_on_the_measure_step_by_step():
    lessons = make(curriculum={"A": old(signal_smoothing=True)})
    lessons.add_returns("A", [1.05, 1.05])

    assert [lessons.step(STARTED).changed for _ in range(3)] == [False, False, True]  # .79, .98, 1.03


def test_only_the_old_rules_smooth_progress_and_ignore_a_measure_of_zero():
    keys = {"measure": "progress", "signal_smoothing": True, "min_lesson_length": 0}
    assert not make(curriculum={"A": old(thresholds=[0.5, 0.9], **keys)}).step({"A": 0.6}).changed
    assert make(environment_parameters={"x": new(threshold=0.5, **keys)}).step({"A": 0.6}).changed

    lessons = make(curriculum={"A": old(thresholds=[-1, 0])})
    lessons.add_returns("A", [0, 0])
    assert not lessons.step(STARTED).changed


def test_the_last_behavior_sets_a_shared_parameter_but_both_advance():
    lessons = make(curriculum={"A": old(), "B": old()})
    lessons.add_returns("A", [5, 5])
    lessons.add_returns("B", [5])
    assert (lessons.step(STARTED).reset, value(lessons)) == (True, 10)

    lessons.add_returns("B", [5])  # A's change left B's window alone.
    assert (lessons.step(STARTED).reset, value(lessons)) == (True, 20)


def test_a_later_lesson_resets_only_on_request_and_empties_every_window():
    lessons = make(environment_parameters={"x": new(), "y": new(behavior="B", require_reset=True)})
    lessons.add_returns("A", [5, 5])
    lessons.add_returns("B", [5])
    assert lessons.step(STARTED) == (True, False)
    lessons.add_returns("B", [5])
    assert lessons.step(STARTED) == (False, False)
    assert {each.tag: each.value for each in lessons.statistics("B")} == {
        "Environment/Lesson Number/x": 1,
        "Environment/Lesson Number/y": 0,
    }
    lessons.add_returns("B", [5])
    assert lessons.step(STARTED) == (True, True)


def test_the_first_lesson_is_held_to_the_curriculum():
    assert [value(make(first, curriculum={"A": old()})) for first in (-1, 1, 9)] == [10, 20, 30]


def test_the_player_gets_later_samplers_with_seeds_that_count_up():
    gaussian = {"sampler_type": "gaussian", "sampler_parameters": {"mean": 2, "st_dev": 3}}

    assert make(environment_parameters={"x": new(), "y": gaussian}).parameters()["y"] == Sampler(
        "gaussian", (2, 3), 9
    )


def test_the_trainer_draws_old_samplers_at_each_interval_and_each_other_reset():
    lessons = make(parameter_randomization={"resampling-interval": 3, "x": UNIFORM})
    first, second, third = np.random.RandomState(7).uniform(1, 3, 3)
    seen = [(lessons.step({}, resetting=step == 4).reset, value(lessons)) for step in range(1, 6)]

    assert seen == [(False, first), (False, first), (True, second), (True, third), (False, third)]


@pytest.mark.parametrize("saved_steps", [0, 5000])
def test_a_misspelled_behavior_is_pointed_out_once_as_soon_as_any_connects(caplog, saved_steps):
    lessons = make(curriculum={"a": old()})
    lessons.load_state(lessons.state() | {"steps": saved_steps})
    for progress in ({}, STARTED, STARTED):
        lessons.step(progress)

    [message] = caplog.messages
    assert "the behavior a, but no connected behavior" in message and message.endswith("Did you mean A?")


def test_a_resumed_run_continues_exactly(tmp_path):
    document = {
        "curriculum": {"A": old(signal_smoothing=True, min_lesson_length=4)},
        "parameter_randomization": {"resampling-interval": 7, "z": {"sampler-type": "gaussian"}},
        "environment_parameters": {"y": new(threshold=2.5)},
    }

    def run(resume):
        lessons, seen = make(**document), []
        for step in range(40):
            lessons.add_returns("A", [step / 10])
            seen.append((lessons.step(STARTED), lessons.parameters()))
            if resume:
                write_tree(tmp_path / "state.h5", lessons.state())
                lessons = make(**document)
                lessons.load_state(read_tree(tmp_path / "state.h5"))
        return seen, value(lessons), value(lessons, "y")

    assert run(resume=True) == run(resume=False)
    assert run(resume=False)[1:] == (30, 20)


def test_a_lesson_can_end_on_the_rating_whatever_the_returns():
    ratings, parameters = {}, {"x": new(measure="Elo", threshold=1250, signal_smoothing=True)}
    config = config_from_mapping(
        {"behaviors": {"A": {"self_play": {}}}, "environment_parameters": parameters}
    )
    lessons = Lessons(config, 7, rating=ratings.get)
    lessons.add_returns("A", [-5, -5])

    changes = []
    for ratings["A"] in (None, 1250, 1251):
        changes.append(lessons.step(STARTED).changed)

    assert changes == [False, False, True] and value(lessons) == 20


def test_a_lesson_cannot_measure_the_rating_of_a_behavior_without_self_play():
    with pytest.raises(ConfigError, match="A has no rating"):
        make(behaviors={"A": {}}, environment_parameters={"x": new(measure="elo")})


@pytest.mark.slow
@pytest.mark.parametrize(("initial_elo", "lesson"), [(1100, 0), (1300, 1)])
def test_a_run_in_self_play_follows_its_rating(tmp_path, initial_elo, lesson):
    document = {
        "behaviors": {"Duel": section() | {"self_play": {"initial_elo": initial_elo}}},
        "environment_parameters": {"lead": new(behavior="Duel", measure="elo", threshold=1200)},
    }

    result = train(tmp_path, "keep_best=true", "max_steps=200", env="task:duel?agents=4", document=document)

    assert summaries(tmp_path / "Duel")["Environment/Lesson Number/lead"][200] == lesson
    assert result.best_models["Duel"].exists()
