import json

import pytest
import yaml

from mlagents_tf.core.errors import ConfigError
from tests.config.samples import CURRICULUM, FLAT, NESTED, SAMPLER


def values(config, name):
    return [lesson.value.values for lesson in config.environment_parameters[name].curriculum]


def test_a_folder_a_yaml_file_and_the_0_17_key_mean_the_same(load, write):
    by_name = {"My Maze": json.loads(CURRICULUM)}
    file = write(CURRICULUM, "lessons/My Maze.json")
    write("guid: 1", "lessons/My Maze.json.meta")
    write(b"\x00\x05\x16\x07\xff", "lessons/._My Maze.json")
    config = load(FLAT, curriculum=file.parent)
    others = [
        load(FLAT, curriculum=file),
        load(FLAT, curriculum=write(yaml.safe_dump(by_name), "c.yaml")),
        load(yaml.safe_dump({"behaviors": {}, "curriculum": by_name})),
    ]

    assert values(config, "width") == [(3,), (2,), (1,)]
    criteria = config.environment_parameters["speed"].curriculum[1].completion_criteria
    assert (criteria.behavior, criteria.threshold, criteria.rules) == ("My Maze", 0.25, "0.15")
    assert [other.environment_parameters for other in others] == [config.environment_parameters] * 3


def test_a_sampler_file_and_the_0_17_key_mean_the_same(load, write):
    config = load(FLAT, sampler=write(SAMPLER, "s.yaml"))
    later = load(yaml.safe_dump({"behaviors": {}, "parameter_randomization": yaml.safe_load(SAMPLER)}))

    assert (values(config, "mass"), values(config, "size")) == ([(0.5, 10)], [(1, 2, 4, 6)])
    assert config.environment_parameters["mass"].curriculum[0].value.resampling_interval == 100
    assert later.environment_parameters == config.environment_parameters


def test_a_reversed_range_is_refused_only_in_the_form_whose_release_refused_it(load, write, caplog):
    config = load(FLAT, sampler=write(SAMPLER.replace("0.5", "50"), "s.yaml"))

    assert values(config, "mass") == [(50, 10)]
    assert "mass: has a range that ends below its start" in caplog.text
    with pytest.raises(ConfigError, match=r"min_value 2\.0 is above"):
        load("""
            environment_parameters:
              mass: {sampler_type: uniform, sampler_parameters: {min_value: 2, max_value: 1}}
        """)


def test_a_lesson_whose_behavior_has_no_section_gets_a_warning(load, write, caplog):
    load("behaviors:\n  Maze: {max_steps: 1}", curriculum=write(CURRICULUM, "Mzae.json"))

    assert "measures the behavior Mzae, which matches no section. Did you mean Maze?" in caplog.text


def test_environment_parameters(load):
    config = load(NESTED)

    assert (values(config, "gravity"), values(config, "height")) == ([(9.8,)], [(1,), (2, 3, 5, 8)])


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("curriculum", CURRICULUM.replace("3, 2, 1", "3, 2"), "parameters.width: should be a list of 3"),
        ("curriculum", CURRICULUM.replace('"reward"', '"score"'), "measure: 'score' should be"),
        ("curriculum", "[]", "is not a curriculum"),
        ("sampler", "", "names no parameter"),
        ("sampler", SAMPLER.replace("resampling-interval: 100", ""), "resampling-interval: is missing"),
        ("sampler", SAMPLER.replace('"uniform"', "unifrom"), "Did you mean uniform"),
    ],
)
def test_a_bad_file_is_refused_by_name(load, write, kind, text, message):
    with pytest.raises(ConfigError, match=f"extra.yaml: .*{message}"):
        load(FLAT, **{kind: write(text, "extra.yaml")})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold: 0.1", "threshold: 2", "progress runs from 0 to 1"),
        ("completion_criteria", "#", "Every lesson but the last"),
        ("behavior: Maze,", "", "completion_criteria.behavior: is missing"),
    ],
)
def test_bad_lessons_are_refused(load, old, new, message):
    with pytest.raises(ConfigError, match=message):
        load(NESTED.replace(old, new))
