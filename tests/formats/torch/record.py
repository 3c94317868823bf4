"""Records `releases/`: a `.pt` and its official `.onnx` for small policies with random weights.

Run it with the Python of each ML-Agents release that `CASES` names; it records that release's cases.
"""

import shutil
import tempfile
from pathlib import Path

from mlagents import trainers
from mlagents.torch_utils import torch
from mlagents.trainers import settings
from mlagents.trainers.model_saver.torch_model_saver import TorchModelSaver
from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.ppo import optimizer_torch as ppo
from mlagents.trainers.sac import optimizer_torch as sac
from mlagents_envs import base_env

CASES = {  # The sensors as for --sensors, the continuous actions, the branches, and network_settings.
    "0.21-ppo-lstm": ("3,2", 2, (), {"normalize": True, "memory": 8}),
    "0.22-sac-branches": ("5", 0, (2, 3), {}),
    "0.23-ppo-camera": ("3,20x28x1,4", 0, (3,), {"normalize": True}),
    "0.24-ppo-buffer": ("3,5x4,2", 2, (), {"normalize": True}),
    "0.25-sac-hybrid": ("3,4", 2, (2, 3), {"num_layers": 3}),
    "0.27-ppo-grid": ("3x4x2,2", 0, (4,), {"vis_encode_type": "fully_connected"}),
    "1.1-ppo-goal": ("3,goal:2,2", 0, (3,), {"normalize": True}),
    "1.1-ppo-goal-lstm": ("goal:2,4,goal:1", 2, (), {"num_layers": 1, "memory": 8}),
    "1.1-sac-vectors": ("3,4", 2, (), {"normalize": True}),
}
RELEASE = tuple(int(part) for part in trainers.__version__.split(".")[:2])


def sensor(index, text):
    shape = tuple(int(size) for size in text.replace("goal:", "").split("x"))
    if RELEASE < (0, 24):
        return shape
    kind = base_env.DimensionProperty
    properties = [(kind.NONE,), (kind.VARIABLE_SIZE, kind.NONE), (kind.UNSPECIFIED,) * 3][len(shape) - 1]
    fields = [shape, properties, base_env.ObservationType(int("goal" in text)), f"sensor {index}"]
    return base_env.ObservationSpec(*fields[: len(base_env.ObservationSpec._fields)])


def behavior(sensors, continuous, branches):
    sensors = [sensor(*pair) for pair in enumerate(sensors.split(","))]
    if RELEASE >= (0, 22):
        return base_env.BehaviorSpec(sensors, base_env.ActionSpec(continuous, branches))
    kind = base_env.ActionType.CONTINUOUS if continuous else base_env.ActionType.DISCRETE
    return base_env.BehaviorSpec(sensors, kind, continuous or branches)


def record(name, sensors, continuous, branches, options):
    torch.manual_seed(0)
    is_sac, network = "sac" in name, settings.NetworkSettings(hidden_units=8, **options)
    network.vis_encode_type = settings.EncoderType(network.vis_encode_type)
    network.memory = network.memory and settings.NetworkSettings.MemorySettings(4, network.memory)
    spec = behavior(sensors, continuous, branches)
    if RELEASE >= (0, 30):
        from mlagents.trainers.torch_entities.networks import SimpleActor

        own = sac.SACSettings() if is_sac else ppo.PPOSettings()
        config = settings.TrainerSettings(hyperparameters=own, network_settings=network)
        policy = TorchPolicy(
            0, spec, network, SimpleActor, {"conditional_sigma": is_sac, "tanh_squash": is_sac}
        )
    else:
        config = settings.TrainerSettings(settings.TrainerType(name.split("-")[1]), network_settings=network)
        apart = is_sac or bool(continuous)
        policy = TorchPolicy(0, spec, config, is_sac, separate_critic=apart, condition_sigma_on_obs=is_sac)
    optimizer = (sac.TorchSACOptimizer if is_sac else ppo.TorchPPOOptimizer)(policy, config)
    for key, value in policy.get_modules()["Policy"].state_dict().items():
        if key.endswith(("steps", "variance")):
            value += (50 + 50 * torch.rand(value.shape)).to(value.dtype)
        elif "." in key:
            value += 0.3 * torch.randn(value.shape) / value[0].numel() ** 0.5
    with tempfile.TemporaryDirectory() as folder:
        saver = TorchModelSaver(config, folder)
        saver.register(policy)
        saver.register(optimizer)
        saver.save_checkpoint(name, 0)
        for ending in ("pt", "onnx"):
            shutil.copy(
                f"{folder}/{name}-0.{ending}", Path(__file__).parent / "releases" / f"{name}.{ending}"
            )


if __name__ == "__main__":
    for name, case in CASES.items():
        if name.startswith("{}.{}-".format(*RELEASE)):
            record(name, *case)
