"""Time a PPO update with a camera through XLA and through oneDNN, to place the threshold between them."""

import time
from contextlib import closing
from unittest import mock

import numpy as np

from benchmarks.report import table
from mlagents_tf.algorithms import trainer as trainer_module
from mlagents_tf.algorithms.placement import wants_onednn
from mlagents_tf.algorithms.ppo.trainer import PPOTrainer
from mlagents_tf.config.load import config_from_mapping
from mlagents_tf.core.types import BehaviorSpec, SensorSpec

_CASES = (  # The encoder, the camera's side and the batch size: on both sides of each threshold.
    ("simple", 28, 32),
    ("simple", 84, 16),
    ("simple", 84, 64),
    ("simple", 84, 256),
    ("nature_cnn", 40, 16),
    ("nature_cnn", 84, 64),
    ("match3", 9, 32),
    ("match3", 9, 256),
    ("resnet", 20, 16),
    ("resnet", 84, 64),
)
_REPEATS = 5


def _measure(encoder: str, side: int, batch_size: int, use_onednn: bool) -> tuple[float, bool]:
    """The best milliseconds of one update, and whether training would choose oneDNN."""
    section = {
        "hyperparameters": {"batch_size": batch_size},
        "network_settings": {"vis_encode_type": encoder},
    }
    settings = config_from_mapping({"behaviors": {"View": section}}).for_behavior("View")
    behavior = BehaviorSpec((SensorSpec((side, side, 3)),), branches=(3, 4))
    with mock.patch.object(trainer_module, "wants_onednn", return_value=use_onednn):
        trainer = PPOTrainer(behavior, settings, seed=0, allow_gpu=False)
    with closing(trainer):
        batch = {
            name: np.ones((batch_size, *tensor.shape[1:]), tensor.dtype.as_numpy_dtype)
            for name, tensor in trainer.optimizer.program.placeholders.items()
        }
        seconds = []
        for _ in range(_REPEATS):
            started = time.perf_counter()
            trainer.optimizer.update(batch)
            seconds.append(time.perf_counter() - started)
        return 1000 * min(seconds), wants_onednn(trainer.actor.spec, settings)


def main() -> None:
    rows = []
    for encoder, side, batch_size in _CASES:
        (xla, chosen), (onednn, _) = (_measure(encoder, side, batch_size, use) for use in (False, True))
        case = f"`{encoder}`, {side} x {side}, batch {batch_size}"
        rows.append((case, f"{xla:.1f}", f"{onednn:.1f}", "oneDNN" if chosen else "XLA"))
    print(table(dict(zip(("Milliseconds per update", "XLA", "oneDNN", "Chosen"), zip(*rows)))))


if __name__ == "__main__":
    main()
