"""A paragraph for a paper's methods, from a run's record of its launches and its settings."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mlagents_tf.config.behavior_settings import BehaviorSettings, PPOSettings
from mlagents_tf.config.load import load_config
from mlagents_tf.config.schema import Config
from mlagents_tf.core.errors import InputError
from mlagents_tf.run.storage.folder import RunFolder
from mlagents_tf.run.storage.launches import Launch, read_launches

_NUMERICS = {
    "0.15": "the arithmetic of ML-Agents 0.15.1",
    "0.23": "the arithmetic of ML-Agents 0.23.0 on TensorFlow",
    "torch": "the arithmetic of ML-Agents 1.1.0",
    "corrected": "its corrected arithmetic",
}


def methods(run: Path) -> str | None:
    """None if the run has no record."""
    folder, config = RunFolder(run, run.parent), None
    if not (launches := read_launches(folder.logs)):
        return None
    with suppress(InputError):
        config = load_config(folder.last_configuration)
    try:
        return " ".join(_sentences(launches, config))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The launches.json in {folder.logs} is damaged: {error!r}.") from error


def _sentences(launches: list[Launch], config: Config | None) -> Iterator[str]:
    last = launches[-1]
    for name in dict.fromkeys(name for launch in launches for name in launch["behaviors"]):
        records = [launch["behaviors"][name] for launch in launches if name in launch["behaviors"]]
        yield _training(name, records)
        if config and (settings := config.section(name).settings):
            yield _settings(settings)
    yield _scene(last)
    yield from dict.fromkeys(map(_setup, launches))
    seeds = " and then ".join(dict.fromkeys(str(launch["seed"]) for launch in launches))
    resumes = sum(launch["resumed"] for launch in launches)
    yield f"The seed was {seeds}."
    if resumes:
        changes = [change for launch in launches for change in launch["changed_settings"]]
        changed = f", which changed {'; '.join(changes)}" if changes else ""
        yield f"The run was resumed {'once' if resumes == 1 else f'{resumes} times'}{changed}."


def _training(name: str, records: list[Launch]) -> str:
    first, last = records[0], records[-1]
    algorithm = last["trainer_type"].upper().replace("POCA", "MA-POCA")
    steps = f"for {last['last_step']:,} steps" if last["last_step"] is not None else "in an unfinished run"
    start = f", starting from {first['began_from']}" if first["began_from"] else ""
    start += f" at step {first['first_step']:,}" if first["first_step"] else ""
    switches = ", ".join(f"{key} {'on' if on else 'off'}" for key, on in last["corrections"].items())
    numerics = _NUMERICS[last["numerics"]] + (f" ({switches})" if switches else "")
    return (
        f"We trained {name} with {algorithm} {steps}{start}, using mlagents_tf with {numerics} and the "
        f"networks of its {last['family']} family."
    )


def _settings(settings: BehaviorSettings) -> str:
    network, values = settings.network_settings, settings.hyperparameters
    shape = (
        f"{network.num_layers} hidden layer{'s' * (network.num_layers > 1)} of {network.hidden_units} units"
    )
    if memory := network.memory:
        cell = f"{memory.cell.upper()}, sequences of {memory.sequence_length}"
        shape += f" and a memory of {memory.memory_size} ({cell})"
    own = (
        ("num_epoch", "beta", "epsilon", "lambd")
        if isinstance(values, PPOSettings)
        else ("tau", "init_entcoef")
    )
    listed = ", ".join(f"{key} {getattr(values, key):g}" for key in own)
    signals = ", ".join(
        f"{name} (strength {signal.strength:g}, discount {signal.gamma:g})"
        for name, signal in settings.reward_signals.items()
    )
    extras = [name for name in ("behavioral_cloning", "self_play") if getattr(settings, name)]
    return (
        f"The policy had {shape}{', on normalised observations' * network.normalize}. The learning rate was "
        f"{values.learning_rate:g} ({values.learning_rate_schedule}), with batches of "
        f"{values.batch_size:,}, a buffer of {values.buffer_size:,}, {listed}, and the rewards {signals}"
        f"{''.join(', with ' + name.replace('_', ' ') for name in extras)}."
    )


def _scene(launch: Launch) -> str:
    player, place = launch["player"], launch["env"]
    if not player["protocol"]:
        return f"The environment was {place or 'given by a script'}."
    package = (
        f"ML-Agents package {player['package']}" if player["package"] else f"protocol {player['protocol']}"
    )
    if not launch["build_sha256"]:
        return f"The scene ran in Unity with {package}."
    copies = f", in {launch['num_envs']} copies" * (launch["num_envs"] > 1)
    digest = launch["build_sha256"][:12]
    return f"The scene was the build {Path(place).name} ({package}, SHA-256 {digest}){copies}."


def _setup(launch: Launch) -> str:
    versions, machine = launch["versions"], launch["machine"]
    gpu = " and a GPU" * any(each["device"] == "gpu" for each in launch["behaviors"].values())
    return (
        f"It ran on mlagents_tf {versions['mlagents_tf']} ({launch['engine']} engine), TensorFlow "
        f"{versions['tensorflow']}, NumPy {versions['numpy']} and Python {versions['python']}, with "
        f"{machine['cores']} cores of {machine['processor']}{gpu} under {machine['system']}."
    )
