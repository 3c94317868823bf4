"""A behavior's reward signals together."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlagents_tf.algorithms.signals.base import LearnedSignal, RewardSignal
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.algorithms.signals.curiosity import Curiosity
from mlagents_tf.algorithms.signals.gail import GAIL
from mlagents_tf.algorithms.signals.rnd import RND
from mlagents_tf.config.schema import RewardSignalSettings
from mlagents_tf.data.columns import Columns, under
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.engine.program import Query

_LEARNED: dict[str, Callable[[BuildContext, Any], LearnedSignal]] = {
    "curiosity": Curiosity,
    "gail": GAIL,
    "rnd": RND,
}


class Rewards(NamedTuple):
    """By signal, each [N]."""

    scaled: Columns
    unscaled: Columns


class RewardSignals(dict[str, RewardSignal]):
    """By name, in the config's order."""

    def __init__(self, context: BuildContext, settings: Mapping[str, RewardSignalSettings]) -> None:
        for name, own in settings.items():
            self[name] = _LEARNED[name](context, own) if name in _LEARNED else RewardSignal(own)
        self.learned = {name: each for name, each in self.items() if isinstance(each, LearnedSignal)}
        self.episodic = [name for name, signal in self.items() if signal.is_episodic]
        self.change_with_use = any(signal.changes_with_use for signal in self.learned.values())
        inputs = dict.fromkeys(name for signal in self.values() for name in signal.reward_inputs)
        self._program = Query(context.session, self._rewards, column_placeholders(context.behavior, inputs))

    def _rewards(self, batch: Batch) -> Batch:
        outputs = {}
        for name, signal in self.items():
            outputs[f"unscaled/{name}"] = unscaled = signal.unscaled(batch)
            outputs[f"scaled/{name}"] = signal.scale(unscaled)
        return outputs

    def observe(self, trajectories: Trajectories) -> None:
        for signal in self.learned.values():
            signal.observe(trajectories)

    def note_use(self, batch: Mapping[str, np.ndarray]) -> None:
        for signal in self.learned.values():
            signal.note_use(batch)

    def evaluate(self, trajectories: Trajectories) -> Rewards:
        columns = trajectories.columns
        if not self.learned:  # Spares the usual case a call into the session.
            rewards = columns["environment_rewards"]
            return Rewards({"extrinsic": self["extrinsic"].scale(rewards)}, {"extrinsic": rewards})
        following = {f"next_{name}": column for name, column in trajectories.next_observations().items()}
        results = self._program.in_chunks({**columns, **following})
        self.note_use(columns)
        return Rewards(under(results, "scaled/"), under(results, "unscaled/"))
