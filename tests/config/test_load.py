import contextlib
import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.config.dump import dump_config
from mlagents_tf.config.fields import FOREVER
from mlagents_tf.config.load import config_from_mapping, load_config
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.errors import ConfigError
from tests.config.samples import FLAT, NESTED


def nested(**section):
    return config_from_mapping({"behaviors": {"A": section}}).for_behavior("A")


def flat(**section):
    return config_from_mapping({"A": {"trainer": "ppo", **section}}).for_behavior("A")


def test_a_flat_section_is_laid_over_default(load, caplog):
    maze = load(FLAT).for_behavior("Maze")

    assert (maze.trainer_type, maze.numerics, maze.max_steps) == ("sac", "0.15", 500_000)
    assert (maze.hyperparameters.batch_size, maze.hyperparameters.learning_rate) == (256, 0.0003)
    assert (maze.network_settings.memory.memory_size, maze.network_settings.memory.initial_state) == (
        32,
        "policy",
    )
    assert not caplog.text  # default's beta is not SAC's, and is no mistake


def test_the_flat_merge_is_shallow_and_pretraining_is_cloning(load):
    copycat = load(FLAT).for_behavior("Copycat")

    assert list(copycat.reward_signals) == ["gail", "curiosity"]
    assert [signal.encoding_size for signal in copycat.reward_signals.values()] == [64, 128]
    assert copycat.behavioral_cloning.steps == 10_000
    assert copycat.network_settings.memory is None


def test_a_flat_section_may_name_another(load):
    config = load(FLAT + "Twin: Maze\nLoop: Loop\n")

    assert config.for_behavior("Twin") == config.for_behavior("Maze")
    with pytest.raises(ConfigError, match="another section's name"):
        config.for_behavior("Loop")


def test_default_settings_merge_deeply_after_being_filled_in(load):
    config = load(NESTED)
    maze = config.for_behavior("Maze")

    assert (maze.numerics, maze.max_steps, maze.hyperparameters.batch_size) == ("0.23", 20_000_000, 64)
    assert (maze.network_settings.normalize, maze.network_settings.hidden_units) == (True, 8)
    assert maze.hyperparameters.reward_signal_steps_per_update == 10
    assert list(config.for_behavior("Explorer").reward_signals) == ["extrinsic", "rnd"]
    assert config.for_behavior("Other").network_settings.hidden_units == 256


def test_an_empty_heading_keeps_the_defaults_and_an_empty_value_warns(load, caplog):
    text = NESTED.replace("  Explorer:\n", "  Explorer:\n    hyperparameters:\n    time_horizon:\n")

    assert load(text).for_behavior("Explorer").hyperparameters.batch_size == 64
    assert "Explorer.time_horizon: has no value, so it is 64" in caplog.text


@pytest.mark.parametrize(
    ("keys", "cadence"),
    [
        ({}, (None, None, 1, 1, 1)),
        ({"num_update": 3}, (None, None, 1, 3, 3)),
        ({"reward_signals": {"extrinsic": {}, "reward_signal_num_update": 2}}, (None, None, 1, 1, 2)),
        ({"steps_per_update": 10, "train_interval": 5}, (10, 10, None, None, None)),
    ],
)
def test_steps_per_update_chooses_the_cadence(keys, cadence):
    sac = flat(trainer="sac", **keys).hyperparameters
    new = (sac.steps_per_update, sac.reward_signal_steps_per_update)

    assert (*new, sac.train_interval, sac.num_update, sac.reward_signal_num_update) == cadence


def test_self_play_follows_the_release_whose_keys_it_uses():
    old = flat(self_play={"play_against_current_self_ratio": 0.2}).self_play
    later = flat(self_play={"play_against_latest_model_ratio": 0.2}).self_play
    current = nested(self_play={"save_steps": 10}).self_play

    assert (old.rules, old.play_against_latest_model_ratio, old.swap_steps) == ("0.15", 0.2, 20_000)
    assert (later.rules, later.team_change) == ("0.16", 100_000)
    assert (current.rules, current.team_change, current.swap_steps) == ("0.16", 50, 2000)


def test_derived_defaults():
    ppo = nested(hyperparameters={"learning_rate_schedule": "constant", "beta_schedule": "linear"})
    signals = nested(reward_signals={"rnd": {}, "curiosity": {"network_settings": {"num_layers": 3}}})

    assert (ppo.hyperparameters.beta_schedule, ppo.hyperparameters.epsilon_schedule) == ("linear", "constant")
    assert [(s.encoding_size, s.learning_rate) for s in signals.reward_signals.values()] == [
        (64, 1e-4),
        (128, 3e-4),
    ]
    assert nested(even_checkpoints=True, max_steps=1000, keep_checkpoints=4).checkpoint_interval == 250


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("5e5", 500_000),
        ("5.0E+5", 500_000),
        ("500_000", 500_000),
        ("'12'", 12),
        ("Infinity", FOREVER),
        (".inf", FOREVER),
    ],
)
def test_spellings_of_a_count(load, text, steps):
    assert load(f"A:\n  trainer: ppo\n  max_steps: {text}").for_behavior("A").max_steps == steps


@pytest.mark.parametrize("text", ["1,000", "true", ".nan", "[1]"])
def test_what_is_not_a_count_is_refused(load, text):
    with pytest.raises(ConfigError, match=r"A\.max_steps: .* should be"):
        load(f"A:\n  trainer: ppo\n  max_steps: {text}").for_behavior("A")


def test_numerics_and_corrections(load):
    config = load("behaviors:\n  A:\n    numerics: 0.15\n    corrections: {D4: true, pad_at_end: no}")
    switches = config.for_behavior("A").switches

    assert (switches.release, switches.store_input_memory, switches.pad_at_end) == ("0.15", True, False)
    assert flat(numerics="corrected", use_recurrent=True).network_settings.memory.initial_state == "all"
    assert (flat(numerics="legacy").numerics, nested(numerics="legacy").numerics) == ("0.15", "0.23")


def test_an_unknown_key_warns_in_a_flat_file_and_is_an_error_in_a_later_one(caplog):
    assert flat(batch_sise=1).hyperparameters.batch_size == 1024
    assert "A.batch_sise: is not a setting, and is ignored. Did you mean batch_size?" in caplog.text
    with pytest.raises(ConfigError, match=r"behaviors.A.hyperparameters.batch_sise: .* mean batch_size\?"):
        nested(hyperparameters={"batch_sise": 1})


def test_every_problem_is_reported_as_the_file_spells_it(load):
    text = FLAT.replace("3e-4", "fast").replace("num_update: 3", "memory_cell: rnn\n    time_horizon: long")

    with pytest.raises(ConfigError) as error:
        load(text).for_behavior("Maze")

    places = [line.split(": ")[1] for line in str(error.value).splitlines()[1:]]
    assert places == ["default.learning_rate", "Maze.memory_cell", "Maze.time_horizon"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"trainer_type": "offline_bc"}, "offline_bc is not supported"),
        ({"batch_size": 1}, "use hyperparameters.batch_size"),
        ({"hyperparameters": {"tau": 0.1}}, "tau: is not a setting of ppo"),
        ({"network_settings": {"memory": {"memory_size": 127}}}, "memory: memory_size is 127.*Use 128"),
        ({"reward_signals": {"curiosty": {}}}, "Did you mean curiosity"),
        ({"reward_signals": {"gail": {}}}, "gail.demo_path: is missing"),
        ({"reward_signals": {}}, "nothing to learn"),
        ({"corrections": {"D99": True}}, "D99: is not a correction"),
    ],
)
def test_refusals(section, message):
    with pytest.raises(ConfigError, match=message):
        nested(**section)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("behaviours:\n  A: {max_steps: 1}", "Did you mean behaviors"),
        ("behaviors:\nA: {trainer_type: ppo}", "Indent it"),
        ("env_settings: {num_envs: 0}", "env_settings.num_envs"),
    ],
)
def test_faults_outside_the_sections_stop_the_load(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_a_broken_section_stops_only_its_own_behavior(load, caplog):
    config = load(FLAT + "Old:\n    trainer: offline_bc\nJunk: [1]\n")
    config.check_usable()

    assert "only if a behavior uses Old" in caplog.text
    assert config.for_behavior("Maze").trainer_type == "sac"
    with pytest.raises(ConfigError, match="offline_bc"):
        config.for_behavior("Old")


def test_a_file_with_no_usable_section_is_refused_up_front(load):
    with pytest.raises(ConfigError, match="offline_bc"):
        load("behaviors:\n  A: {trainer_type: offline_bc}").check_usable()


def test_a_behavior_without_a_section(load):
    config = load("Maze: {trainer: sac}")

    with pytest.raises(ConfigError, match="Did you mean Maze"):
        config.for_behavior("maze")
    assert config.for_late_behavior("maze").trainer_type == "ppo"
    assert load("behaviors:\n  A: {max_steps: 1}").for_behavior("B") == BehaviorSettings()
    assert load_config(None).for_behavior("B") == BehaviorSettings()


def test_a_saved_configuration_never_forces_or_resumes(load, caplog):
    config = load("""
        behaviors:
          A: {framework: jax, output_path: x, threaded: true}
        checkpoint_settings: {run_id: 007, force: true, resume: true, load_model: false, train_model: false}
        engine_settings: {no_graphics_monitor: false, time_scale: 5}
        env_settings: {env_args: null}
        torch_settings: {device: null}
        parameter_randomization: null
        debug: false
    """)
    config.for_behavior("A")

    assert (config.checkpoint_settings.run_id, config.engine_settings.time_scale) == ("007", 5)
    assert "force" not in dump_config(config)["checkpoint_settings"]
    warned = {message.split(": ")[1].split(".")[-1] for message in caplog.messages}
    assert warned == {"force", "resume", "framework", "output_path", "threaded"}


def test_a_demonstration_is_sought_in_the_working_folder_and_then_beside_the_config(write, monkeypatch):
    path = write(FLAT, "configs/c.yaml")
    monkeypatch.chdir(path.parent.parent)
    beside = write("", "configs/expert.demo")
    assert load_config(path).for_behavior("Copycat").behavioral_cloning.demo_path == str(beside)

    write("", "expert.demo")
    assert load_config(path).for_behavior("Copycat").behavioral_cloning.demo_path == "expert.demo"


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places(node[key])]]


OLD_KEYS = """
curriculum: {Maze: {thresholds: [1], min_lesson_length: 1, parameters: {a: [1, 2]}}}
parameter_randomization: {resampling-interval: 5, b: {sampler-type: gaussian, mean: 0}}
"""
DOCUMENTS = [yaml.safe_load(text) for text in (FLAT, NESTED + OLD_KEYS)]
junk = st.sampled_from([None, "", "x", "Maze", -1, 0, 1.5, "1e400", True, [], [[]], [None], {}, {"x": {}}])


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 200), junk)
def test_any_value_anywhere_is_refused_or_survives_a_dump(document, index, value):
    document = copy.deepcopy(document)
    node, key = places(document)[index % len(places(document))]
    node[key] = value
    config = None
    with contextlib.suppress(ConfigError):
        config = config_from_mapping(document)
    if config:
        assert dump_config(config_from_mapping(dump_config(config)), ()) == dump_config(config, ())
