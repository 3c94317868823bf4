"""`policy.json`, beside our checkpoints: what the weights cannot tell, such as the sensors' order."""

import dataclasses
import json
from pathlib import Path

from mlagents_tf.core import pending
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import refuse_lfs_pointer
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SensorSpec, State

FILE_NAME = "policy.json"
FORMAT_VERSION = 2
_DELETE = "Delete it: the network is then read from the weights."


def write_policy_file(folder: Path, spec: PolicySpec, unity_package: str | None) -> None:
    content: State = {
        "format_version": FORMAT_VERSION,
        "unity_package": unity_package,
        **dataclasses.asdict(spec),
    }
    for record, sensor in zip(content["behavior"]["sensors"], spec.behavior.sensors):
        record["kind"] = sensor.kind
    pending.rewrite_text(folder / FILE_NAME, json.dumps(content, indent=2) + "\n")


def read_policy_file(folder: Path, fix: str = _DELETE) -> tuple[PolicySpec, str | None] | None:
    """The network and the Unity package that it was trained with; None if the folder has no such file."""
    path = pending.newest(folder / FILE_NAME)
    if not path.is_file():
        return None
    refuse_lfs_pointer(path)
    try:
        content = json.loads(path.read_bytes())
        if (version := content.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade mlagents-tf to read it.")
        behavior, package = content.pop("behavior"), content.pop("unity_package")
        sensors = tuple(
            SensorSpec(tuple(each["shape"]), each["name"], is_goal=each.get("is_goal", False))
            for each in behavior["sensors"]
        )
        spec = BehaviorSpec(sensors, behavior["continuous"], tuple(behavior["branches"]))
        if version == 1:
            content["squashed"] = content["trainer"] == "sac"
        return PolicySpec(spec, **content), package
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). {fix}") from error
