"""Where a behavior's networks run: on how many threads, whether on a GPU, and how much in one call."""

import math

import tensorflow as tf

from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core.machine import core_count
from mlagents_tf.core.types import PolicySpec
from mlagents_tf.engine import onednn
from mlagents_tf.engine.session import Threads

_GPU_WORK = 1e9
_ONEDNN_WORK = {"simple": 6e7, "nature_cnn": 6e7, "resnet": 6e7, "match3": 5e8}
"""Where the two break even, as `benchmarks/kernels.py` measures. Fixed, so that a seed has one result."""
_MOST_THREADS = 8
_THREADED_CAMERA_WORK = 5e6
"""Convolutions pay for a second thread sooner than dense layers do."""
_THREADED_QUERY_WORK = 1e8
"""The other threads sleep between two steps of the scene, so it takes this much to pay for waking them."""
_MOST_UPDATES_PER_CALL = 32
_OBSERVED_VALUES_PER_CALL = 1 << 17
_UNLOOPED_RECURRENT_WORK = 5e6
"""From here on, a loop around the cells' loops saves little time, and still takes 20 to 60 MB to compile."""
_WORK_PER_PIXEL = {"simple": 70, "nature_cnn": 300, "match3": 15000, "resnet": 1500, "fully_connected": 128}


def work(spec: PolicySpec, settings: BehaviorSettings) -> float:
    """Roughly, the multiplications in one pass of the policy over a mini-batch."""
    width = spec.hidden_units
    dense = width * (spec.behavior.vector_size + width * spec.num_layers)
    return settings.hyperparameters.batch_size * (
        dense + _cell_work(spec) + _camera_work(spec) + _conditioning_work(spec)
    )


def _cell_work(spec: PolicySpec) -> float:
    return 2 * spec.memory_size * (spec.hidden_units + spec.memory_size / 2)


def _conditioning_work(spec: PolicySpec) -> float:
    """Of attention over entities, and of a hypernetwork."""
    sensors = spec.behavior.sensors
    entities = sum(sensor.shape[0] for sensor in sensors if sensor.kind == "entities")
    has_hyper = (
        spec.family == "torch" and spec.goal_conditioning == "hyper" and any(s.is_goal for s in sensors)
    )
    return 5 * entities * spec.attention_units**2 + has_hyper * spec.hidden_units**3


def _camera_work(spec: PolicySpec) -> float:
    return sum(map(math.prod, spec.behavior.cameras)) * _WORK_PER_PIXEL[spec.vis_encode_type]


def choose_threads(
    spec: PolicySpec, settings: BehaviorSettings, threaded_work: float, on_onednn: bool
) -> Threads:
    """One for a small update, where waking a thread costs more than it saves. See `Trainer.threaded_work`."""
    batch_work, threads = work(spec, settings), min(core_count(), _MOST_THREADS)
    if batch_work - settings.hyperparameters.batch_size * _cell_work(spec) < threaded_work:
        # No op is worth sharing, but one network's cell or convolutions can run beside another's.
        least_work = _THREADED_CAMERA_WORK if spec.behavior.cameras else threaded_work
        threads = min(threads, 2 if batch_work >= least_work else 1)
    if threads == 1:
        return Threads()
    least_rows = math.ceil(_THREADED_QUERY_WORK / batch_work * settings.hyperparameters.batch_size)
    has_one_encoder = getattr(settings.hyperparameters, "shared_critic", False)
    if on_onednn and not has_one_encoder:
        # The policy's convolutions beside the critic's: threads that share one op wait for each other.
        return Threads(math.ceil(threads / 2), 2, least_rows)
    return Threads(threads, 1, least_rows)


def wants_gpu(spec: PolicySpec, settings: BehaviorSettings) -> bool:
    return work(spec, settings) >= _GPU_WORK and bool(tf.config.list_physical_devices("GPU"))


def wants_onednn(spec: PolicySpec, settings: BehaviorSettings) -> bool:
    """Whether convolutions save more by oneDNN than the rest of an update loses by running without XLA."""
    if "gail" in settings.reward_signals and settings.switches.mixes_raw_observations:
        return False  # Its penalty needs the convolutions' second derivative.
    camera_work = settings.hyperparameters.batch_size * _camera_work(spec)
    return camera_work >= _ONEDNN_WORK.get(spec.vis_encode_type, math.inf) and onednn.is_available()


def updates_per_call(spec: PolicySpec, settings: BehaviorSettings, most_due: int | None) -> int:
    """As many as fall due together and are cheap to pad to. A loop takes time and memory to compile."""
    if spec.behavior.cameras:  # Convolutions are four times slower in XLA's loop.
        return 1
    if spec.memory_size and work(spec, settings) >= _UNLOOPED_RECURRENT_WORK:
        return 1
    most = min(most_due or _MOST_UPDATES_PER_CALL, _MOST_UPDATES_PER_CALL)
    values = settings.hyperparameters.batch_size * max(spec.behavior.vector_size, 1)
    return min(max(_OBSERVED_VALUES_PER_CALL // values, 1), most)
