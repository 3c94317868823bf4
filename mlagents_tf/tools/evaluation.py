"""Opens any source of a policy as the model that `play` takes."""

from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SavedPolicy
from mlagents_tf.formats.onnx.model import Model, read_model
from mlagents_tf.formats.signatures import format_of, is_onnx
from mlagents_tf.inference.episodes import ModelFactory
from mlagents_tf.inference.onnx_policy import why_not_playable


def open_policy(path: Path, behavior: str | None) -> tuple[ModelFactory, str]:
    """Read `path` now, so that a bad one starts no player. Also returns the behavior that it is named for."""
    if is_onnx(path):
        model = read_model(path)
        if reason := why_not_playable(model):
            raise InputError(f"{path} cannot be played: {reason}.")
        return lambda _: model, path.stem

    # Any other source needs TensorFlow. It is played as the model that Unity would get.
    from mlagents_tf.formats.sources import read_checked_source, with_sensors

    source = read_checked_source(path, behavior)

    def make(spec: BehaviorSpec) -> Model:
        return _exported(with_sensors(source, spec.sensors))

    is_named = format_of(source.path) in ("nn", "onnx") or source.path.suffix == ".bytes"
    folder = source.path.parent
    is_best = (folder / f"{folder.parent.name}.onnx").exists()  # `BEHAVIOR/best` holds `BEHAVIOR.onnx`.
    return make, source.path.stem if is_named else (folder.parent if is_best else folder).name


def policy_model(policy: SavedPolicy) -> tuple[ModelFactory, str]:
    """As `open_policy`, for one that is already loaded."""
    model = _exported(policy)
    return lambda _: model, "this policy"


def _exported(policy: SavedPolicy) -> Model:
    from mlagents_tf.export.onnx.exporter import checked_model
    from mlagents_tf.export.unity.targets import default_target

    return checked_model(policy, default_target(policy.spec, None, warn=False), deterministic=False)
