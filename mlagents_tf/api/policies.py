"""Loading, exporting and evaluating a policy. TensorFlow is imported once the arguments have passed."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlagents_tf.api.configs import AnyPath
from mlagents_tf.config.schema import EngineSettings, EnvSettings
from mlagents_tf.core import arguments
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import SavedPolicy, SensorSpec
from mlagents_tf.envs.checked import checked_sensors
from mlagents_tf.envs.opening import EnvOpener, env_source
from mlagents_tf.inference.policy import Policy

if TYPE_CHECKING:
    from mlagents_tf.formats.barracuda.records import NnModel
    from mlagents_tf.formats.onnx.model import Model
    from mlagents_tf.inference.episodes import Evaluation

_A_POLICY = "a Policy, as load_policy(PATH) returns"


def load_policy(
    path: AnyPath, *, behavior: str | None = None, sensors: str | Sequence[SensorSpec] | None = None
) -> Policy:
    """The policy in a run folder, checkpoint or model file, ours or an official trainer's.

    Args:
        path: in a folder, the latest checkpoint is read, or else the model file.
        behavior: which one, if the run has several.
        sensors: the agent's, in order, such as "105,3,84x84x3". Where the source does not record them,
            the default is the cameras that it declares, then one vector.
    """
    path = arguments.path("path", path, "the path of a run folder, checkpoint or model")
    behavior = arguments.optional_text("behavior", behavior)
    if sensors is not None and not isinstance(sensors, str):
        sensors = checked_sensors("sensors", sensors)
    from mlagents_tf.formats import sources

    return Policy.of(sources.load_policy(path, behavior=behavior, sensors=sensors))


def export_onnx(
    policy: SavedPolicy, path: AnyPath, *, unity: str | None = None, deterministic: bool = False
) -> "Model":
    """Write `policy` as an ONNX model, and return what was written.

    Args:
        policy: from `load_policy`.
        path: replaced only by a model that has passed every check.
        unity: the version of the com.unity.ml-agents package. By default, the one that the policy was
            trained with; 2.0 and later if that is unknown or cannot run the network.
        deterministic: make the sampled outputs the deterministic ones.

    Raises:
        InputError: the package `unity` cannot run this network.
        ExportError: the model disagrees with the policy, or cannot be written.
    """
    options = _export_options(policy, path, unity, deterministic)
    from mlagents_tf.export.onnx import exporter

    return exporter.export_onnx(policy, path, **options)


def export_nn(
    policy: SavedPolicy, path: AnyPath, *, unity: str | None = None, deterministic: bool = False
) -> "NnModel":
    """Write `policy` as a Barracuda `.nn` model, and return what was written.

    The arguments and errors are those of `export_onnx`, but one file serves every package that loads it.
    """
    options = _export_options(policy, path, unity, deterministic)
    from mlagents_tf.export.nn import exporter

    return exporter.export_nn(policy, path, **options)


def _export_options(policy: Any, path: Any, unity: Any, deterministic: Any) -> dict[str, Any]:
    arguments.instance("policy", policy, SavedPolicy, _A_POLICY)
    if not arguments.path("path", path).name:
        raise arguments.wrong("path", str(path), "the path of a file")
    if unity is not None and (not isinstance(unity, str | int | float) or isinstance(unity, bool)):
        raise arguments.wrong("unity", unity, "a version, such as '3.0'")
    return {
        "unity": None if unity is None else str(unity),
        "deterministic": arguments.flag("deterministic", deterministic),
    }


def evaluate(
    policy: SavedPolicy | AnyPath,
    env: Any,
    episodes: int = 100,
    *,
    deterministic: bool = False,
    behavior: str | None = None,
    seed: int = 0,
    settings: EnvSettings | None = None,
    engine: EngineSettings | None = None,
) -> "Evaluation":
    """Play a policy as the model that Unity would get, just as `mlagents-tf evaluate` does.

    Args:
        policy: from `load_policy`, or a path that it takes.
        env: in any form that `train` takes. None waits for the Unity editor.
        episodes: the first so many that start are counted, since the first to end would be the short ones.
        deterministic: take the likeliest actions, and do not sample.
        behavior: which one, if the run or the environment has several. The others are sent zeros.
        seed: of the sampled actions, and of an environment that is not already an `Environment`.
        settings: a config's `env_settings`.
        engine: a config's `engine_settings`.
    """
    if not isinstance(policy, SavedPolicy):
        policy = arguments.path("policy", policy, f"{_A_POLICY}, or such a path")
    source, episodes = env_source("env", env), arguments.whole("episodes", episodes, 1)
    behavior, seed = arguments.optional_text("behavior", behavior), arguments.whole("seed", seed)
    rng = None if arguments.flag("deterministic", deterministic) else generator(seed, "evaluation")
    settings = EnvSettings() if settings is None else settings
    engine = EngineSettings() if engine is None else engine
    arguments.instance("settings", settings, EnvSettings, "a config's env_settings")
    arguments.instance("engine", engine, EngineSettings, "a config's engine_settings")
    from mlagents_tf.inference.episodes import play
    from mlagents_tf.tools.evaluation import open_policy, policy_model

    model = policy_model(policy) if isinstance(policy, SavedPolicy) else open_policy(policy, behavior)
    opener = EnvOpener([behavior] if behavior else [])
    source = settings.env_path if source is None else source
    with opener.open(source, dataclasses.replace(settings, seed=seed), engine) as environment:
        return play(environment, model, behavior, episodes, rng)
