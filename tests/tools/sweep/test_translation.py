from pathlib import Path

import pytest
import yaml

from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.errors import InputError
from mlagents_tf.tools.sweep.translation import CONFIG_FILE, translate

OLD, LAST_TF, TORCH = (0, 15), (0, 23), (1, 1)


def translated(text, release, **options):
    result = translate(config_from_mapping(yaml.safe_load(text)), release, **options)
    return {name: yaml.safe_load(content) for name, content in result.files.items()}, result


def section(text, release, **options):
    files, result = translated(text, release, behaviors=["A"], **options)
    return files[CONFIG_FILE].get("behaviors", files[CONFIG_FILE])["A"], result.warnings


def test_a_nested_config_becomes_flat_with_every_key_that_0_15_requires():
    flat, warnings = section("behaviors: {A: {network_settings: {memory: {memory_size: 32}}}}", OLD)

    assert warnings == []
    assert flat == yaml.safe_load("""{
        trainer: ppo, batch_size: 1024, buffer_size: 10240, learning_rate: 0.0003, beta: 0.005, epsilon: 0.2,
        learning_rate_schedule: linear, lambd: 0.95, num_epoch: 3, normalize: false, hidden_units: 128,
        num_layers: 2, vis_encode_type: simple, use_recurrent: true, memory_size: 32, sequence_length: 64,
        burn_in_ratio: 0, reward_signals: {extrinsic: {gamma: 0.99, strength: 1}}, time_horizon: 64,
        max_steps: 500000, summary_freq: 50000, keep_checkpoints: 5}""")


@pytest.mark.parametrize("release", [OLD, LAST_TF, TORCH])
def test_a_translation_reads_back_as_the_same_training(release):
    text = """default: {trainer: sac, tau: 0.1, num_update: 2, use_recurrent: true, sequence_length: 8,
        reward_signals: {curiosity: {strength: 0.5, encoding_size: 32}}}"""
    files, result = translated(text, release, agents=12)

    back = config_from_mapping(files[CONFIG_FILE]).for_behavior("A")

    assert result.warnings == []
    assert (back.hyperparameters.tau, back.network_settings.memory.sequence_length) == (0.1, 8)
    assert back.reward_signals["curiosity"].encoding_size == 32
    cadence = back.hyperparameters.num_update, back.hyperparameters.steps_per_update
    assert cadence == ((2, None) if release == OLD else (None, 6))


@pytest.mark.parametrize(
    ("steps_per_update", "interval", "updates", "exact"),
    [(12, 1, 1, True), (4, 1, 3, True), (10, 1, 1, False), (36, 3, 1, False)],
)
def test_steps_per_update_becomes_the_nearest_cadence_of_0_15(steps_per_update, interval, updates, exact):
    flat, warnings = section(f"A: {{trainer: sac, steps_per_update: {steps_per_update}}}", OLD, agents=12)

    assert (flat["train_interval"], flat["num_update"]) == (interval, updates)
    assert "steps_per_update" not in flat
    assert (warnings == []) == exact


def test_the_cadence_is_never_converted_on_a_guess():
    with pytest.raises(InputError, match="--agents"):
        section("A: {trainer: sac}", TORCH)
    assert section("A: {trainer: sac}", OLD)[1] == []


@pytest.mark.parametrize(
    ("setting", "release", "key"),
    [
        ("numerics: corrected, memory_initial_state: policy", TORCH, "numerics"),
        ("corrections: {D1: true}", OLD, "corrections"),
        ("memory_cell: gru", TORCH, "cell"),
        ("memory_initial_state: zero", TORCH, "initial_state"),
        ("memory_initial_state: value", OLD, "initial_state"),
        ("burn_in: 4", OLD, "burn_in"),
        ("burn_in_ratio: 0.5", LAST_TF, "burn_in_ratio"),
        ("critic_memory_size: 8", TORCH, "critic_memory_size"),
        ("reward_signals: {extrinsic: {}, rnd: {}}", OLD, "rnd"),
        ("deterministic: true", LAST_TF, "deterministic"),
        ("init_path: somewhere", OLD, "init_path"),
    ],
)
def test_a_setting_that_the_release_lacks_is_dropped_with_one_warning(setting, release, key):
    result, warnings = section(f"A: {{trainer: ppo, use_recurrent: true, {setting}}}", release)

    assert f" {key}:" not in f" {yaml.safe_dump(result)}".replace("\n", " ")
    assert len(warnings) == 1
    assert key in warnings[0]


def test_what_0_15_always_decayed_also_decays_in_the_torch_build():
    result, _ = section("A: {trainer: ppo, learning_rate_schedule: constant}", TORCH)

    assert result["hyperparameters"]["beta_schedule"] == "linear"


def test_demonstrations_are_found_from_any_working_folder():
    result, _ = section("A: {trainer: ppo, behavioral_cloning: {demo_path: a.demo}}", OLD)

    assert result["behavioral_cloning"]["demo_path"] == str(Path.cwd() / "a.demo")


def test_a_block_that_the_official_merge_would_add_is_named():
    text = "{default: {trainer: ppo, self_play: {}}, A: {self_play: null}}"

    assert "self_play is inherited from the defaults" in translated(text, OLD)[1].warnings[0]
    assert "self_play" not in section(text, OLD)[0]


def test_defaults_of_another_algorithm_are_not_merged_into_a_section():
    files, result = translated("{default: {trainer: ppo}, A: {trainer: sac}}", TORCH, agents=1)

    assert list(files[CONFIG_FILE]) == ["behaviors"]
    assert "the defaults are lost" in result.warnings[0]


PARAMETERS = """
behaviors: {A: {}}
environment_parameters:
  gravity: 9
  mass: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2, resampling_interval: 50}}
  height:
    curriculum:
    - {name: low, value: 1, completion_criteria: {behavior: A, measure: progress, threshold: 0.5}}
    - {name: high, value: 3}
"""


def test_parameters_become_the_curriculum_and_sampler_files_of_0_15():
    files, result = translated(PARAMETERS, OLD)

    assert result.warnings == []
    assert result.flags == ["--train", "--curriculum", "curriculum.yaml", "--sampler", "sampler.yaml"]
    assert files["curriculum.yaml"]["A"]["thresholds"] == [0.5]
    assert files["curriculum.yaml"]["A"]["parameters"] == {"height": [1, 3]}
    assert files["sampler.yaml"] == {
        "resampling-interval": 50,
        "gravity": {"sampler-type": "uniform", "min_value": 9, "max_value": 9},
        "mass": {"sampler-type": "uniform", "min_value": 1, "max_value": 2},
    }


def test_a_resampling_interval_is_lost_on_later_releases():
    files, result = translated(PARAMETERS, TORCH)

    parameters = files[CONFIG_FILE]["environment_parameters"]
    assert "resampling_interval" not in parameters["mass"]["sampler_parameters"]
    assert [lesson["value"] for lesson in parameters["height"]["curriculum"]] == [1, 3]
    assert result.warnings == ["For ML-Agents 1.1, the resampling interval of mass cannot be carried over."]


def test_poca_is_carried_over_to_the_releases_that_have_it():
    text = "behaviors: {A: {trainer_type: poca, network_settings: {memory: {}}, reward_signals: {rnd: {}}}}"
    result, warnings = section(text, TORCH)

    assert (result["trainer_type"], warnings) == ("poca", [])
    assert not {"numerics", "family", "shared_critic"} & {*result, *result["hyperparameters"]}
    assert result["reward_signals"]["rnd"]["network_settings"]["hidden_units"] == 128
    with pytest.raises(InputError, match=r"0\.23 has no poca"):
        section(text, LAST_TF)


def test_a_shared_critic_and_torch_numerics_are_lost_on_the_tensorflow_releases():
    text = "behaviors: {A: {hyperparameters: {shared_critic: true}}}"
    result, warnings = section(text, TORCH)

    assert (result["hyperparameters"]["shared_critic"], warnings) == (True, [])
    assert [line.split()[3] for line in section(text, LAST_TF)[1]] == ["numerics:", "shared_critic:"]
    assert "family" not in section("behaviors: {A: {numerics: corrected, family: torch}}", TORCH)[0]


@pytest.mark.parametrize("name", ["A", "B", "Other"])
@pytest.mark.parametrize("numerics", ["null", "corrected"])
def test_a_scene_can_still_select_the_torch_family_in_our_own_seeds(name, numerics, caplog):
    text = f"""
    default_settings: {{numerics: {numerics}, reward_signals: {{curiosity: {{}}}}}}
    behaviors:
      A:
        network_settings: {{memory: {{}}}}
        reward_signals: {{gail: {{demo_path: '{Path("a").absolute()}', encoding_size: 64}}}}
      B: {{trainer_type: sac}}"""
    given = config_from_mapping(yaml.safe_load(text))
    back = config_from_mapping(translated(text, None)[0][CONFIG_FILE])

    assert back.for_behavior(name) == given.for_behavior(name)
    assert not caplog.messages
    for config in (given, back):
        config.use_family(name, "torch", "of a buffer sensor")
    assert back.for_behavior(name) == given.for_behavior(name)
