"""Where a behavior's networks run: how many threads, and whether on a GPU."""

import math
import os

from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.types import PolicySpec

_THREADED_WORK = 2e7
_GPU_WORK = 1e9
_MOST_THREADS = 8
_WORK_PER_PIXEL = {"simple": 70, "nature_cnn": 300, "match3": 15000, "resnet": 1500, "fully_connected": 128}


def _work(spec: PolicySpec, settings: BehaviorSettings) -> float:
    """Roughly, the multiplications in one pass of the policy over a mini-batch."""
    width = spec.hidden_units
    dense = width * (spec.behavior.vector_size + width * spec.num_layers)
    cell = 2 * spec.memory_size * (width + spec.memory_size / 2)
    pixels = sum(map(math.prod, spec.behavior.cameras))
    return settings.hyperparameters.batch_size * (
        dense + cell + pixels * _WORK_PER_PIXEL[spec.vis_encode_type]
    )


def thread_count(spec: PolicySpec, settings: BehaviorSettings) -> int:
    """One for a small network, where waking a thread costs more than it saves."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS) if _work(spec, settings) >= _THREADED_WORK else 1


def wants_gpu(spec: PolicySpec, settings: BehaviorSettings) -> bool:
    return _work(spec, settings) >= _GPU_WORK
