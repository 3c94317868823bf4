"""Records what ML-Agents 1.1.0's camera encoders compute. Run it with that release's Python.

Weights and images come from `seeded`, so `encoders.json` holds only the outputs.
"""

import json
import zlib
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("encoders.json")
CAMERAS = {"nature_cnn": (3, 44, 52), "resnet": (2, 26, 17), "match3": (4, 6, 7)}
WIDTH = 6


def seeded(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    return (values / np.sqrt(np.prod(shape[1:]) if name.endswith("weight") else 4)).astype(np.float32)


def record(kind, shape):
    from mlagents.torch_utils import torch
    from mlagents.trainers.settings import EncoderType, NetworkSettings
    from mlagents.trainers.torch_entities.networks import NetworkBody
    from mlagents_envs.base_env import DimensionProperty, ObservationSpec, ObservationType

    properties = tuple(map(DimensionProperty, (1, 2, 2)))
    sensor = ObservationSpec(shape, properties, ObservationType.DEFAULT, "camera")
    body = NetworkBody(
        [sensor], NetworkSettings(hidden_units=WIDTH, num_layers=1, vis_encode_type=EncoderType(kind))
    )
    for name, weight in body.named_parameters():
        weight.data = torch.from_numpy(seeded(f"network_body.{name}", tuple(weight.shape)))
    return body([torch.from_numpy(seeded("images", (2, *shape)))])[0].tolist()


if __name__ == "__main__":
    RECORDING.write_text(json.dumps({kind: record(kind, shape) for kind, shape in CAMERAS.items()}) + "\n")
